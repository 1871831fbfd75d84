// Between a file's bytes and the editor's text, with no change to a line that was not edited.

/** A file as it came. */
export interface Original {
  data: string; // base64
  encoding: string;
}

export const LEGACY_ENCODINGS = [
  ...["windows-1252", "windows-1250", "windows-1251", "koi8-r"],
  ...["gbk", "big5", "shift_jis", "euc-kr"],
];

const utf8 = new TextEncoder();
const LINE = /[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g;
const BOM = "\ufeff";

// Bytes travel here as strings with one character for each.
const bytesIn = (binary: string) => Uint8Array.from(binary, (byte) => byte.charCodeAt(0));
export const bytesOf = (base64: string) => bytesIn(atob(base64));

function binaryOf(bytes: Uint8Array) {
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  }
  return binary;
}

export function remembered<K extends object, V>(compute: (key: K) => V) {
  const known = new WeakMap<K, V>();
  return (key: K) => (known.has(key) || known.set(key, compute(key)), known.get(key)!);
}

export function originalOf(content: Uint8Array | string): Original {
  const bytes = typeof content === "string" ? utf8.encode(content) : content;
  let encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[`${bytes.slice(0, 2)}`];
  try {
    encoding ??= (new TextDecoder("utf-8", { fatal: true }).decode(bytes), "utf-8");
  } catch {
    encoding = LEGACY_ENCODINGS[0];
  }
  return { data: btoa(binaryOf(bytes)), encoding };
}

const verbatim = remembered(({ data, encoding }: Original) =>
  new TextDecoder(encoding, { ignoreBOM: true }).decode(bytesOf(data)),
);
const evened = (text: string) => text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
export const decoded = remembered((original: Original) => evened(verbatim(original)));

/** Whether the bytes are just the editor's text as UTF-8. */
export const isPlain = remembered(
  (original: Original) => original.encoding === "utf-8" && !/^\ufeff|\r/.test(verbatim(original)),
);

const tables = new Map<string, Map<string, string>>();

/** Browsers encode only UTF-8, so this inverts their decoder. */
function tableOf(encoding: string) {
  if (!tables.has(encoding)) {
    const decoder = new TextDecoder(encoding);
    const table = new Map<string, string>();
    for (let code = 0; code < 0x10000; code = code === 0xff ? 0x8100 : code + 1) {
      const bytes = Uint8Array.from(code > 0xff ? [code >> 8, code] : [code]);
      const character = decoder.decode(bytes);
      if (!table.has(character)) table.set(character, binaryOf(bytes));
    }
    table.delete("\ufffd");
    tables.set(encoding, table);
  }
  return tables.get(encoding)!;
}

export const lacks = (encoding: string, text: string) =>
  LEGACY_ENCODINGS.includes(encoding)
    ? text.match(/[^\0-\x7f\ufffd]/gu)?.find((character) => !tableOf(encoding).has(character))
    : undefined;

function encodedLine(line: string, encoding: string): string {
  if (encoding === "utf-8") return binaryOf(utf8.encode(line));
  if (encoding.startsWith("utf-16")) {
    return line.replace(/[^]/g, (unit) => {
      const pair = [unit.charCodeAt(0) & 0xff, unit.charCodeAt(0) >> 8];
      return String.fromCharCode(...(encoding === "utf-16le" ? pair : pair.reverse()));
    });
  }
  const table = tableOf(encoding);
  return line.replace(/[^\0-\x7f]/gu, (odd) => table.get(odd) ?? encodedLine(odd, "utf-8"));
}

/** By its text, the bytes of each line. No encoding but UTF-16 has a line end inside a character. */
const linesOf = remembered((original: Original) => {
  const lines =
    verbatim(original)
      .replace(/^\ufeff/, "")
      .match(LINE) ?? [];
  const raw = LEGACY_ENCODINGS.includes(original.encoding) && atob(original.data).match(LINE);
  const bytes = (line: string, at: number) =>
    raw ? raw[at] : encodedLine(line, original.encoding);
  return new Map(lines.map((line, at) => [evened(line), bytes(line, at)]));
});

/** An edit of a file, as base64, with that file's encoding, mark and line ends. */
export function encoded(text: string, original: Original) {
  const { encoding } = original;
  const ending = verbatim(original).match(/\r\n?|\n/)?.[0] ?? "\n";
  const lines = (text.match(LINE) ?? []).map(
    (line) => linesOf(original).get(line) ?? encodedLine(line.replace("\n", ending), encoding),
  );
  const mark = verbatim(original).startsWith(BOM) ? encodedLine(BOM, encoding) : "";
  return btoa(mark + lines.join(""));
}
