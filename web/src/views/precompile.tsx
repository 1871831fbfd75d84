// "Precompile to file": the choices, the build, and what came of it.
import { signal, useSignal } from "@preact/signals";
import { Download as DownloadIcon, ShieldAlert, ShieldCheck } from "lucide";
import { useEffect, useMemo } from "preact/hooks";
import { count, sizeText } from "../format";
import { download } from "../opening";
import { ask, bytesOf, targetsByName } from "../server";
import type { Diagnostic, Download, Precompiled } from "../server";
import { snippets } from "../snippets";
import { inOrder, packaging, source, targets } from "../work";
import { CopyButton, Dialog, Icon, Installing, Tabs } from "./controls";
import { Images } from "./inspect";
import { Messages } from "./lower";
import { TargetPicker } from "./picker";

const isIl = (name: string) => targetsByName.get(name)!.il;
const USUAL_IL = "spirv";

// The dialog remembers its own choice until the page's changes.
const shipped = signal<string[]>([]);
let shippedFrom: string[] = [];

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
    if (on && !shipped.value.some(isIl)) shipped.value = inOrder([...shipped.value, USUAL_IL]);
    set({ il: on });
  }
  return (
    <div class="choices">
      <TargetPicker chosen={chosen} choose={choose} />
      <div class="switches">
        <Switch label="Strip" on={strip} set={(on) => set({ strip: on })}>
          Removes all that could give the source away: paths, debug data, and every name but the
          kernels'.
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

function Result({ bundle }: { bundle: Precompiled }) {
  const language = useSignal<keyof typeof snippets>("C");
  const { name, command, audit, contents, diagnostics } = bundle;
  const snippet = snippets[language.value](name, bundle.kernel);
  const { images } = contents.programs[0];
  const languages = (["C", "Python"] as const).map((name) => ({ name, label: name }));
  return (
    <div class="scrolls report">
      <details>
        <summary>
          Downloaded <b>{name}</b>: {count(images.length, "image")}, {sizeText(contents.size)}
        </summary>
        <Images of={images} />
      </details>
      <Messages of={diagnostics} />
      <div class={`verdict ${audit.clean ? "clean" : "leaks"}`} role="status">
        <Icon of={audit.clean ? ShieldCheck : ShieldAlert} />
        <div>
          <b>{audit.clean ? "The audit passed" : "The audit found traces of the source"}</b>
          <p>
            <code>clkiln audit: {audit.verdict}</code>
          </p>
          {!audit.clean && !packaging.value.strip && (
            <p>To remove them, go back and choose Strip.</p>
          )}
          {audit.findings.length > 0 && (
            <details>
              <summary>{count(audit.findings.length, "finding")}</summary>
              <ul>
                {audit.findings.map(({ where, text }) => (
                  <li>
                    <code>{where}</code> {text}
                  </li>
                ))}
              </ul>
            </details>
          )}
        </div>
      </div>
      <h3>
        The same file from the command line <span class="gap" />
        <CopyButton text={command} label="Copy the command" />
      </h3>
      <pre class="command">{command}</pre>
      <h3>
        Load it
        <Tabs
          label="Language"
          look="segments"
          items={languages}
          chosen={language.value}
          choose={(one) => (language.value = one)}
        />
        <span class="gap" />
        <CopyButton text={snippet} label="Copy the snippet" />
      </h3>
      <pre class="snippet">{snippet}</pre>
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
  if (shippedFrom !== targets.value) shipped.value = shippedFrom = targets.value;
  const chosen = shipped.value.filter((name) => packaging.value.il || !isIl(name));
  const save = ({ name, data }: Precompiled) => download(name, bytesOf(data));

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
      {bundle ? <Result bundle={bundle} /> : <Choices chosen={chosen} />}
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
