// Brings the work back at each load, with what the command line named, and keeps it from then on.
import { batch, effect } from "@preact/signals";
import { keepDrafts, restoreDrafts } from "./drafts";
import { active, files, hasFile, main, newFile, put } from "./files";
import { offer } from "./notices";
import { chooseProgram, readFromDisk } from "./opening";
import { start, targetsByName } from "./server";
import { attempt, isAllKept, keep, own, shelved } from "./shelf";
import { chooseTargets, kept, options, program, shipped, targets } from "./work";

const { launch } = start;
const recall = (name: string) => own.get(name) ?? shelved.get(name);

/** Takes over the work from the storage's first layout, which had one entry for everything. */
function earlierWork() {
  const key = `clkiln-studio-1:${launch.name}`;
  const work = attempt(() => JSON.parse(localStorage[key])) ?? {};
  const texts: { name: string; text: string }[] = work.files ?? [];
  const forget = () => attempt(() => localStorage.removeItem(key));
  return { work, forget, files: texts.map(({ name, text }) => newFile(name, text, "page")) };
}

/** A launch sets options and targets only if it names others than the launch before it. */
function applyLaunch() {
  const before = recall("launch") ?? {};
  if (launch.options && launch.options !== before.options) options.value = launch.options;
  if (launch.targets.length && `${launch.targets}` !== `${before.targets}`) {
    chooseTargets(launch.targets);
  }
  if (`${launch.projectTargets}` !== `${before.projectTargets ?? ""}`) {
    shipped.value = launch.projectTargets.length ? launch.projectTargets : null;
  }
}

/** Each choice is stored alone, and only when it changes, so that no tab undoes another's. */
function keepChoices() {
  for (const [name, choice] of Object.entries(kept)) {
    let last = JSON.stringify(recall(name));
    effect(() => {
      own.set(name, choice.value);
      if (last !== (last = JSON.stringify(choice.value))) keep(name, choice.value);
    });
  }
  const seen = { ...launch, programs: [] };
  own.set("launch", seen);
  keep("launch", seen);
}

export async function keepWork() {
  const earlier = earlierWork();
  const restored = await restoreDrafts();
  const isNewLaunch = recall("launch")?.key !== launch.key;
  const named = await readFromDisk(isNewLaunch || !restored.length ? launch.files : []);
  const found = restored.length ? restored : earlier.files;
  batch(() => {
    if (found.length || named.length) files.value = found;
    for (const file of named) if (!hasFile(file.name)) put(file);
    for (const [name, choice] of Object.entries(kept)) {
      choice.value =
        recall(name) ?? (name === "pinned" ? null : earlier.work[name]) ?? choice.value;
    }
    if (!hasFile(main.value) || (named.length && !found.length)) main.value = files.value[0].name;
    const known = targets.value.filter((name) => targetsByName.has(name));
    chooseTargets(known.length ? known : [start.targets[0].name]);
    applyLaunch();
  });
  if (launch.problem) offer(launch.problem);
  if (launch.programs.length) await chooseProgram(program.value);
  if (!hasFile(active.value)) active.value = main.value;
  keepChoices();
  keepDrafts();
  effect(() => void (isAllKept.value && earlier.forget()));
  addEventListener("beforeunload", (event) => void (isAllKept.value || event.preventDefault()));
}
