// Edited assembly: which target each file is built for, and when it no longer fits the source.
import { computed } from "@preact/signals";
import { remembered } from "./encoding";
import { fileNamed, files, main, newFile, put, standInTarget, standsInFor, textOf } from "./files";
import type { SourceFile } from "./files";
import { goTo } from "./link";
import { tell } from "./notices";
import { ask } from "./server";
import { options, source } from "./work";

function hash(text: string) {
  let value = 0;
  for (let at = 0; at < text.length; at++)
    value = (Math.imul(value, 65599) + text.charCodeAt(at)) | 0;
  return value;
}
const hashOf = remembered((file: SourceFile) => hash(textOf(file)));

/** Opening a file of the disk's changes nothing that is compiled, so that does not count. */
export const fingerprint = computed(() => {
  const counts = (file: SourceFile) =>
    file.name === main.value || file.origin !== "disk" || file.edit !== null;
  const sources = files.value.filter((file) => counts(file) && !standInTarget(file.name));
  return `${hash(options.value.trim())} ${sources.map(hashOf)}`;
});

export const standInFor = (target: string) =>
  files.value.find(({ name }) => standInTarget(name) === target && standsInFor(name, main.value));

export const isStale = ({ madeFrom }: SourceFile) => !!madeFrom && madeFrom !== fingerprint.value;

/** What a build for these targets does with a file of assembly that its user may not expect. */
export function warningAbout(file: SourceFile, targets: string[]) {
  const target = standInTarget(file.name);
  if (!target) return undefined;
  if (!standsInFor(file.name, main.value)) {
    return `${file.name} is not built, since the file that is compiled is ${main.value}.`;
  }
  if (!targets.includes(target)) {
    return `${file.name} is not built, since ${target} is not among the targets.`;
  }
  if (!isStale(file)) return undefined;
  return `The source has changed since ${file.name} was made. ${target} gets that old assembly.`;
}

export const assemblyWarnings = (targets: string[], except = "") =>
  files.value.flatMap((file) => (file.name !== except && warningAbout(file, targets)) || []);

/** Opens the target's assembly at a kernel. */
export async function editAssembly(target: string, kernel = "") {
  const madeFrom = fingerprint.value;
  let name = standInFor(target)?.name;
  for await (const event of name ? [] : ask("assembly", { ...source.value, targets: [target] })) {
    if (event.type === "failed") return tell(event.diagnostics[0].message);
    if (event.type !== "assembly") continue;
    name = event.name;
    if (!fileNamed(name)) put({ ...newFile(name, event.text, "page"), madeFrom });
  }
  const starts = [
    `${kernel}:`,
    `.entry ${kernel}(`,
    `.section .text.${kernel} `,
    `%${kernel} = OpF`,
  ];
  const lines = textOf(fileNamed(name!)!).split("\n");
  const isStart = (line: string) => starts.some((start) => ` ${line}`.includes(` ${start}`));
  goTo(name!, kernel ? lines.findIndex(isStart) + 1 : 0);
}
