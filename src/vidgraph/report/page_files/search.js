// Finds the search's words in a text, whatever their case or accents, and marks them.
const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replaceAll("ς", "σ");
const searchWords = () => folded(byId("search").value).split(/\s+/).filter(Boolean);

// All the words must lie in one text: among twenty captions, almost any words occur apart.
const isMatch = (text) => searchWords().every((word) => folded(text).includes(word));

// Gives a function that takes the text's pieces in turn, and marks what matches in each.
function marker(text) {
  const letters = [...text], hits = new Set();
  const owners = letters.flatMap((letter, place) => Array(folded(letter).length).fill(place));
  const whole = letters.map(folded).join("");
  for (const word of isMatch(text) ? searchWords() : []) {
    for (let at = whole.indexOf(word); at >= 0; at = whole.indexOf(word, at + 1)) {
      const end = owners[at + word.length] ?? letters.length;
      for (let place = owners[at]; place < Math.max(end, owners[at] + 1); place++) hits.add(place);
    }
  }
  let next = 0;
  return (piece) => {
    const runs = [];
    for (const letter of piece) {
      const hit = hits.has(next++);
      if (runs.at(-1)?.hit === hit) runs.at(-1).text += letter;
      else runs.push({ hit, text: letter });
    }
    return runs.map(({ hit, text }) => (hit ? html("mark", {}, text) : text));
  };
}

const marked = (text) => marker(text)(text);
