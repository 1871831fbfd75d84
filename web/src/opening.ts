// Files on their way into the page, and out of it.
import { batch, signal } from "@preact/signals";
import { examples } from "./examples";
import { sizeText } from "./format";
import { tell } from "./notices";
import { start } from "./server";
import { active, files, main, writeFile } from "./work";
import type { SourceFile } from "./work";

export const inspected = signal<File | null>(null);

export function decode(name: string, bytes: Uint8Array): SourceFile {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[`${bytes.slice(0, 2)}`];
  let text;
  try {
    text = new TextDecoder(encoding ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    text = new TextDecoder("latin1").decode(bytes);
    if (!isBinary(text)) tell(`${name} is not UTF-8, and was read as Latin-1.`);
  }
  return { name, text: text.replace(/\r\n?/g, "\n") };
}

// Some editors pad a text file's end with zeros.
const isBinary = (text: string) => /\0[^\0\s]/.test(text);
const isUntouchedExample = ({ name, text }: SourceFile) =>
  examples.some((example) =>
    example.files.some((file) => file.name === name && file.text === text),
  );

/** The file to compile is one that no other includes, and for choice one with a kernel. */
function mainAmong(added: SourceFile[]) {
  const isIncluded = ({ name }: SourceFile) =>
    files.value.some(({ text }) => text.includes(`#include "${name}"`));
  const sources = added.filter((file) => /\.(cl|ocl|clc|c)$/i.test(file.name) && !isIncluded(file));
  return (sources.find(({ text }) => /kernel/i.test(text)) ?? sources[0])?.name;
}

/** Nothing of the user's is closed, and a file that is replaced can be had back. */
export function addFiles(added: SourceFile[], chosen = mainAmong(added)) {
  const replaced = files.value.filter((old) =>
    added.some(({ name, text }) => name === old.name && text !== old.text && old.text),
  );
  batch(() => {
    if (chosen && files.value.every(isUntouchedExample)) files.value = [];
    for (const { name, text } of added) writeFile(name, text);
    main.value = chosen ?? main.value;
    active.value = chosen ?? added[0].name;
  });
  if (replaced.length) {
    tell(`Replaced ${replaced.map(({ name }) => name).join(", ")}.`, {
      label: "Undo",
      run: () => replaced.forEach(({ name, text }) => writeFile(name, text)),
    });
  }
}

async function readSource(file: File) {
  const refuse = (cause: string) => (tell(`${file.name} ${cause}.`), []);
  if (file.size > start.sizeLimit) {
    return refuse(`is over the limit of ${sizeText(start.sizeLimit)} (--max-source-size)`);
  }
  const buffer = await file.arrayBuffer().catch(() => null);
  if (!buffer) return refuse("cannot be read. For a folder, drop the files inside it");
  const source = decode(file.name, new Uint8Array(buffer));
  return isBinary(source.text) ? refuse("is neither text nor a .clbin file") : [source];
}

export async function openFiles(given: File[]) {
  const isBundle = (file: File) => /\.clbin$/i.test(file.name);
  inspected.value = given.find(isBundle) ?? null;
  const read = await Promise.all(given.filter((file) => !isBundle(file)).map(readSource));
  if (read.flat().length) addFiles(read.flat());
}

export function pickFiles() {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.onchange = () => openFiles([...input.files!]);
  input.click();
}

export function download(name: string, content: BlobPart) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function saveActive() {
  const { name, text } = files.value.find((file) => file.name === active.value)!;
  download(name.replace(/^.*\//, ""), text);
}
