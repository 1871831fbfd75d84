// "Precompile to file": the choices, the build, and what came of it.
import { useSignal } from "@preact/signals";
import { Download as DownloadIcon } from "lucide";
import { useEffect, useMemo } from "preact/hooks";
import { assemblyWarnings } from "../assembly";
import { download } from "../opening";
import { ask, start, targetsByName } from "../server";
import type { Diagnostic, Download, Precompiled } from "../server";
import { inOrder, packaging, shipped, source, targets } from "../work";
import { Dialog, Icon, Installing, Warnings } from "./controls";
import { Downloaded } from "./downloaded";
import { Messages } from "./lower";
import { TargetPicker } from "./picker";

const isIl = (name: string) => targetsByName.get(name)!.il;
const USUAL_IL = "spirv";

const ticked = () => inOrder(shipped.value ?? targets.value);

function Switch(props: {
  label: string;
  on: boolean;
  set: (on: boolean) => void;
  children: string;
}) {
  return (
    <label class="switch">
      <input
        type="checkbox"
        checked={props.on}
        onChange={(event) => props.set(event.currentTarget.checked)}
      />
      <b>{props.label}</b>
      <small>{props.children}</small>
    </label>
  );
}

function Choices({ chosen }: { chosen: string[] }) {
  const { strip, il, compress } = packaging.value;
  const set = (change: object) => (packaging.value = { ...packaging.value, ...change });
  function choose(names: string[]) {
    shipped.value = names;
    if (names.some(isIl)) set({ il: true });
  }
  function setIl(on: boolean) {
    if (on && !ticked().some(isIl)) shipped.value = inOrder([...ticked(), USUAL_IL]);
    set({ il: on });
  }
  return (
    <div class="choices">
      <TargetPicker chosen={chosen} choose={choose} />
      <div class="switches">
        <Switch label="Strip" on={strip} set={(on) => set({ strip: on })}>
          Removes paths, debug data, and every name but the kernels'. Code, constants and strings
          stay readable.
        </Switch>
        <Switch label="Include portable IL" on={il} set={setIl}>
          SPIR-V and PTX run on devices that you did not choose, but are easier to read than machine
          code.
        </Switch>
        <Switch label="Compress" on={compress} set={(on) => set({ compress: on })}>
          A smaller file. The C loader then needs libzstd.
        </Switch>
      </div>
    </div>
  );
}

export function PrecompileDialog({ close }: { close: () => void }) {
  const progress = useSignal<{ done: number; total: number } | null>(null);
  const downloads = useSignal<Download[]>([]);
  const failure = useSignal<Diagnostic[]>([]);
  const result = useSignal<Precompiled | null>(null);
  const request = useMemo(() => new AbortController(), []);
  useEffect(() => () => request.abort(), []);
  useEffect(() => void (failure.value = []), [shipped.value, packaging.value]);
  const chosen = ticked().filter((name) => packaging.value.il || !isIl(name));
  const warnings = start.launch.project ? [] : assemblyWarnings(chosen);

  function save({ name, data, beside }: Precompiled) {
    for (const file of Object.entries({ [name]: data, ...beside })) download(...file);
  }

  async function build() {
    if (progress.value) return;
    progress.value = { done: 0, total: 0 };
    failure.value = [];
    const body = { project: { ...source.value, targets: chosen }, ...packaging.value };
    for await (const event of ask("precompile", body, request.signal)) {
      downloads.value = event.type === "waiting" ? event.downloads : [];
      if (event.type === "progress") progress.value = event;
      if (event.type === "failed") failure.value = event.diagnostics;
      if (event.type === "bundle") save((result.value = event.bundle));
    }
    progress.value = null;
  }

  function state() {
    if (downloads.value.length) return <Installing downloads={downloads.value} />;
    if (!progress.value)
      return (
        <span title={chosen.join(", ")}>{chosen.join(", ") || "Choose at least one target."}</span>
      );
    const { done, total } = progress.value;
    return (
      <progress aria-label="Building" max={total} value={done && done < total ? done : undefined} />
    );
  }

  const bundle = result.value;
  return (
    <Dialog title="Precompile to file" close={close}>
      {bundle ? <Downloaded bundle={bundle} warnings={warnings} /> : <Choices chosen={chosen} />}
      {!bundle && <Warnings of={warnings} />}
      {failure.value.length > 0 && (
        <div class="scrolls refusal" role="alert">
          <Messages of={failure.value} />
        </div>
      )}
      <footer>
        <div class="state">{!bundle && state()}</div>
        {bundle && <button onClick={() => save(bundle)}>Download again</button>}
        {bundle && <button onClick={() => (result.value = null)}>Back</button>}
        {!bundle && progress.value && <button onClick={close}>Cancel</button>}
        {!bundle && !progress.value && <button onClick={() => (shipped.value = [])}>Clear</button>}
        <button
          key="main"
          class="primary"
          disabled={!chosen.length}
          aria-disabled={!!progress.value}
          onClick={bundle ? close : build}
        >
          {!bundle && <Icon of={DownloadIcon} />}
          {bundle ? "Done" : "Build and download"}
        </button>
      </footer>
    </Dialog>
  );
}
