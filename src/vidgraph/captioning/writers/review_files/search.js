// Searches by whole words in any of their forms. `or` separates alternatives.
const WORD = /[\p{L}\p{M}\p{N}]+/gu, UNSPACED = /[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]/;
const ENDINGS = [
  [/(...)(?<!s)s$/, "$1"], [/(..(?:[sxzo]|[cs]h))es$/, "$1"], [/(..)ie[sd]$/, "$1y"], [/(..)ves$/, "$1f"], [/(..)ves$/, "$1fe"],
  [/(...)(ing|ed)$/, "$1"], [/(..)(ing|ed)$/, "$1e"], [/(..(.))\2(ing|ed)$/, "$1"], [/men$/, "man"], [/^children$/, "child"], [/^people$/, "person"],
];
const folded = (text) => text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
const knownForms = new Map();

function formsOf(word) {
  if (!knownForms.has(word)) knownForms.set(word, [...new Set([folded(word), ...ENDINGS.map((rule) => folded(word).replace(...rule))])]);
  return knownForms.get(word);
}

// Returns the [start, end] of each place in the text that has the term.
function placesOf(term, text) {
  const plain = term.replace(/^["“(]+|["”),;!?.]+$/g, "") || term;
  if (UNSPACED.test(plain) || /[^\p{L}\p{M}]/u.test(plain)) { // Such as a part of a file's name.
    const at = text.toLowerCase().indexOf(plain.toLowerCase());
    return at < 0 ? [] : [[at, at + plain.length]];
  }
  const forms = formsOf(plain), found = [...text.matchAll(WORD)].filter(([word]) => formsOf(word.replace(/\d+$/, "")).some((form) => forms.includes(form)));
  return found.map((match) => [match.index, match.index + match[0].length]);
}

function alternativesOf(query) {
  return ` ${query} `.split(/\sor\s|\|/i).map((part) => part.split(/\s+/).filter(Boolean)).filter((terms) => terms.length);
}

function answers(alternatives, text) {
  return !alternatives.length || alternatives.some((terms) => terms.every((term) => placesOf(term, text).length));
}

function markMatches(alternatives) {
  const ranges = [];
  for (const field of document.querySelectorAll(".caption, .name")) {
    const texts = document.createTreeWalker(field, NodeFilter.SHOW_TEXT);
    for (let node; (node = texts.nextNode());) {
      for (const [startOffset, endOffset] of alternatives.flat().flatMap((term) => placesOf(term, node.data))) {
        ranges.push(new StaticRange({ startContainer: node, startOffset, endContainer: node, endOffset }));
      }
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
}
