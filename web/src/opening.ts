// Files on their way into the page, and out of it.
import { batch, signal } from "@preact/signals";
import { readNames } from "./builds";
import { bytesOf } from "./encoding";
import { active, baseName, dataOf, fileNamed, files, hasFile, isPrecious, main } from "./files";
import { newFile, put, replace, standInTarget, textOf } from "./files";
import type { SourceFile } from "./files";
import { sizeText } from "./format";
import { tell } from "./notices";
import { diskFiles, start } from "./server";
import { program } from "./work";

export const inspected = signal<File | null>(null);

// Some editors pad a text file's end with zeros.
const isBinary = (file: SourceFile) => /\0[^\0\s]/.test(textOf(file));
const KERNEL = /^(?:[^"/\n]|\/(?!\/))*?\b(__)?kernel\s+(__attribute__[^;]*?)?\bvoid\b/m;

/** The file to compile is one that no other includes: for choice, OpenCL by its name and text. */
function mainAmong(added: SourceFile[]) {
  const isIncluded = ({ name }: SourceFile) =>
    [...files.value, ...added].some((file) => textOf(file).includes(`#include "${name}"`));
  const merit = (file: SourceFile) =>
    (/\.(cl|clcpp|ocl|clc)$/i.test(file.name) ? 2 : 0) +
    (KERNEL.test(textOf(file)) && !/\.(h|clh|hpp)$/i.test(file.name) ? 1 : 0);
  const sources = added.filter((one) => merit(one) && !standInTarget(one.name) && !isIncluded(one));
  return sources.sort((one, other) => merit(other) - merit(one))[0]?.name;
}

const isUntouchedExample = (file: SourceFile) => file.origin === "example" && file.edit === null;

/** Nothing of the user's is closed, and a file that is replaced can be had back. */
export function addFiles(added: SourceFile[]) {
  const chosen = start.launch.project ? undefined : mainAmong(added);
  batch(() => {
    if (chosen && files.value.every(isUntouchedExample)) files.value = [];
    replace(added);
    main.value = chosen ?? main.value;
    active.value = chosen ?? added[0].name;
  });
}

/** Leaves out the files that the disk no longer has. */
export async function readFromDisk(names: string[]) {
  const found = names.length ? await diskFiles(names) : [];
  return found
    .flatMap((data, at) => (data === null ? [] : newFile(names[at], bytesOf(data), "disk")))
    .filter((file) => !isBinary(file));
}

/** Opens those that are not open yet. */
export async function openFromDisk(names: string[]) {
  const read = await readFromDisk(names.filter((name) => !hasFile(name)));
  batch(() => read.forEach((file) => hasFile(file.name) || put(file)));
}

export async function revertToDisk(name: string) {
  const read = await readFromDisk([name]);
  if (read.length) replace(read);
  else tell(`The disk has no ${name}.`);
}

/** Shows a program of the project. Edits to other programs stay open, and are still built. */
export async function chooseProgram(wanted: { name: string; variant: string }) {
  const named = start.launch.programs.filter(({ name }) => name === wanted.name);
  const {
    name,
    variant,
    files: own,
  } = named.find((one) => one.variant === wanted.variant) ?? named[0] ?? start.launch.programs[0];
  await openFromDisk(own);
  batch(() => {
    const isOther = name !== program.value.name;
    program.value = { name, variant };
    main.value = own.findLast(hasFile) ?? files.value[0].name;
    if (!isOther) return;
    active.value = main.value;
    files.value = files.value.filter(
      (file) => isPrecious(file) || own.includes(file.name) || file.name === main.value,
    );
  });
}

/** A browser does not tell a file's folder. One header of that name among those read is meant. */
function placeOf(name: string) {
  const known = new Set([...(readNames.value ?? []), ...files.value.map((file) => file.name)]);
  const alike = [...known].filter((one) => baseName(one) === name);
  return alike.length === 1 && name !== baseName(main.value) ? alike[0] : name;
}

async function readSource(file: File) {
  const refuse = (cause: string) => (tell(`${file.name} ${cause}.`), []);
  if (/\.toml$/i.test(file.name)) {
    return refuse("names other files, so open it with the command: clkiln studio clkiln.toml");
  }
  if (file.size > start.sizeLimit) {
    return refuse(`is over the limit of ${sizeText(start.sizeLimit)} (--max-source-size)`);
  }
  const buffer = await file.arrayBuffer().catch(() => null);
  if (!buffer) return refuse("cannot be read. For a folder, drop the files inside it");
  const source = newFile(placeOf(file.name), new Uint8Array(buffer), "page");
  return isBinary(source) ? refuse("is neither text nor a .clbin file") : [source];
}

export async function openFiles(given: File[]) {
  const isBundle = (file: File) => /\.clbin$/i.test(file.name);
  inspected.value = given.find(isBundle) ?? null;
  const read = await Promise.all(given.filter((file) => !isBundle(file)).map(readSource));
  if (read.flat().length) addFiles(read.flat());
}

export function pickFiles() {
  const input = document.querySelector<HTMLInputElement>("input[type=file]")!;
  input.value = "";
  input.click();
}

/** `data` is base64. */
export function download(name: string, data: string) {
  const href = URL.createObjectURL(new Blob([bytesOf(data)], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const saveActive = () => download(baseName(active.value), dataOf(fileNamed(active.value)!));
