// Keeps the work in the browser, and lays what the command line named over it.
import { batch, effect } from "@preact/signals";
import { tell } from "./notices";
import { addFiles, decode } from "./opening";
import { bytesOf, start, targetsByName } from "./server";
import { chooseTargets, files, kept, options, targets, writeFile } from "./work";

const { launch } = start;
const KEY = `clkiln-studio-1:${launch.name}`;

// The first keeps two browser tabs apart. The second outlives the tab.
const stores = () => [sessionStorage, localStorage];

function stored(): Record<string, unknown> {
  try {
    return JSON.parse(
      stores()
        .map((store) => store.getItem(KEY))
        .find(Boolean) ?? "{}",
    );
  } catch {
    return {};
  }
}

function applyLaunch(returning: boolean) {
  if (launch.options) options.value = launch.options;
  if (launch.targets.length) chooseTargets(launch.targets);
  const named = launch.files.map(({ name, data }) => decode(name, bytesOf(data)));
  if (!named.length) return;
  if (!returning) files.value = [];
  const differing = files.value.filter((old) =>
    named.some(({ name, text }) => name === old.name && text !== old.text),
  );
  for (const { name, text } of named) writeFile(name, text);
  addFiles(named, named[0].name);
  if (differing.length) {
    tell("The files were read from disk again, and differ from what this page last held.", {
      label: "Use the page's version",
      run: () => differing.forEach(({ name, text }) => writeFile(name, text)),
    });
  }
}

export function keepWork() {
  const before = stored();
  batch(() => {
    for (const [name, value] of Object.entries(kept)) value.value = before[name] ?? value.value;
    const known = targets.value.filter((name) => targetsByName.has(name));
    chooseTargets(known.length ? known : [start.targets[0].name]);
    if (before.launch !== launch.key) applyLaunch("files" in before);
  });
  effect(() => {
    const values = Object.entries(kept).map(([name, { value }]) => [name, value]);
    const text = JSON.stringify({ ...Object.fromEntries(values), launch: launch.key });
    try {
      for (const store of stores()) store.setItem(KEY, text);
    } catch {
      tell("The browser has no room to keep this work. Save your files before you reload.");
    }
  });
}
