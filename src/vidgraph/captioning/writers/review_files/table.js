// Reads and writes the text of captions.csv. A row has `others` for the columns that a person added.
const COLUMNS = ["video", "start", "end", "caption", "checked", "draft", "hash"];
const FORMULA = /^'*[-=+@]/; // A spreadsheet would run such a cell. vidgraph reads past the guards.
const SHEET_ERROR = /^#(N\/A|NAME\?|(REF|VALUE|DIV\/0|NUM|NULL)!)$/;

function tableText(rows) {
  const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
  const cell = (text) => quoted(FORMULA.test(text) ? `'${text}` : text);
  const name = (path) => quoted((FORMULA.test(path) || path[0] === " " ? `./${path}` : path).replace(/ $/, " /"));
  const others = [...new Set(rows.flatMap((row) => Object.keys(row.others)))];
  const lines = rows.map((row) => [
    name(row.video), row.start ?? "", row.end ?? "", cell(row.caption), row.checked ? "yes" : "no", cell(row.draft),
    row.hash && about.hashPrefix + row.hash, ...others.map((heading) => cell(Object.hasOwn(row.others, heading) ? row.others[heading] : "")),
  ].join(","));
  return ["\ufeff" + [...COLUMNS, ...others.map(cell)].join(","), ...lines, ""].join("\r\n");
}

function decoded(buffer) {
  const mark = String(new Uint8Array(buffer).slice(0, 2));
  try {
    return new TextDecoder({ "255,254": "utf-16le", "254,255": "utf-16be" }[mark] ?? "utf-8", { fatal: true }).decode(buffer);
  } catch {
    return new TextDecoder("windows-1252").decode(buffer);
  }
}

function* cellsOf(text, separator) {
  const cell = new RegExp(` *(?:"([^"]*(?:""[^"]*)*)" *|([^" ${separator}\\n][^${separator}\\n]*)?)(${separator}|\\n|$)`, "y");
  for (let cells = [], found; cell.lastIndex < text.length || cells.length;) {
    if (!(found = cell.exec(text))) return yield null;
    const value = (found[1]?.replaceAll('""', '"') ?? found[2] ?? "").trim();
    cells.push(value[0] === "'" && FORMULA.test(value) ? value.slice(1) : value);
    if (found[3] !== separator) yield cells.splice(0);
  }
}

function rolesOf(headings) {
  const keys = headings.map((heading) => heading.toLowerCase().replace(/[([] *(in )?(s|secs?|seconds|(h+:)?m+:ss) *[)\]]|[^\p{L}\p{N}]/gu, ""));
  const place = (role) => (about.headings[role] ?? [role]).map((key) => keys.indexOf(key)).find((at) => at >= 0);
  return Object.fromEntries(COLUMNS.map((role) => [role, place(role)]));
}

function secondsOf(text) {
  if (!text) return null;
  const plain = text.replace(",", ".").replace(/ *s$/, "");
  if (!/^(\d+:){0,2}(\d+\.?\d*|\.\d+)$/.test(plain)) throw new Error(`"${text}" is not a time. Write seconds (75.5) or mm:ss (1:15.5)`);
  return plain.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0);
}

// It refuses what folder/table.py refuses, since a misread row would be saved as it was misread.
function rowOf(cells, headings, roles) {
  if (!cells) throw new Error("a cell starts with a quote but does not end with one");
  if (cells.slice(headings.length).some(Boolean)) throw new Error("it has more cells than the header. Put its caption in quotes");
  if (new Set(headings).size < headings.length) throw new Error("two of its columns have one name. Rename one");
  const cell = (role) => cells[roles[role]] ?? "", checked = cell("checked").toLowerCase();
  const error = COLUMNS.map(cell).find((text) => SHEET_ERROR.test(text));
  if (error) throw new Error(`it holds the spreadsheet error ${error}. Type that cell again`);
  if (!cell("video")) throw new Error("`video` is empty");
  if (![...about.yes, ...about.no].includes(checked)) throw new Error(`\`checked\` is "${checked}". Write yes or no`);
  const hash = cell("hash").toLowerCase().replace(about.hashPrefix, "");
  if (!/^([0-9a-f]{16})?$/.test(hash)) throw new Error(`"${hash}" is not a video's hash. Empty that cell`);
  const others = headings.map((heading, at) => [heading, cells[at]]).filter(([, value], at) => value && !Object.values(roles).includes(at));
  const times = [roles.start, roles.end].includes(undefined) && others.find(([, value]) => new RegExp(`^${about.timeLike}$`).test(value));
  if (times) throw new Error(`"${times[0]}" may hold times. Give the table the columns \`start\` and \`end\``);
  const start = secondsOf(cell("start")), end = secondsOf(cell("end"));
  if (end !== null && end <= (start ?? 0)) throw new Error("the end is not after the start");
  return {
    video: cell("video"), start, end, caption: oneLine(cell("caption")), checked: about.yes.includes(checked),
    draft: oneLine(cell("draft")), hash, others: Object.fromEntries(others),
  };
}

async function readTable(file) {
  const lines = decoded(await file.arrayBuffer()).split(/\r\n?|\n/);
  if (lines.some((line) => line.includes("\0"))) throw new Error(`${file.name} is not text. Save it as CSV, in UTF-8.`);
  for (const [skipped, line] of lines.slice(0, 100).entries()) {
    for (const separator of "\t,;") {
      const header = cellsOf(line, separator).next().value ?? [], roles = rolesOf(header);
      const headings = header.slice(0, header.findLastIndex(Boolean) + 1).map((heading, at) => heading || `column ${at + 1}`);
      if (roles.video === undefined || roles.caption === undefined) continue;
      return [...cellsOf(lines.slice(skipped + 1).join("\n"), separator)].flatMap((cells, at) => {
        try {
          return cells && (!cells.some(Boolean) || String(cells) === String(header)) ? [] : [rowOf(cells, headings, roles)];
        } catch (error) {
          throw new Error(`${file.name}, row ${skipped + at + 2}: ${error.message}.`);
        }
      });
    }
  }
  if (lines.join("").trim()) throw new Error(`${file.name}: no header names the columns \`video\` and \`caption\`. Save it as CSV, with such a header.`);
  return [];
}
