// What a .clbin file holds.
import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { count, sizeText } from "../format";
import { ask, targetsByName } from "../server";
import type { Diagnostic, Inspection } from "../server";
import { Dialog, Empty } from "./controls";
import { Messages } from "./lower";

export function Images({ of }: { of: Inspection["programs"][number]["images"] }) {
  return (
    <table class="images">
      <thead>
        <tr>
          <th>Target</th>
          <th class="words">Kind</th>
          <th>Size</th>
          <th />
        </tr>
      </thead>
      <tbody>
        {of.map(({ target, kind, size, compressedSize, encrypted }) => (
          <tr>
            <th scope="row">
              <code>{target}</code> <small>{targetsByName.get(target)?.description}</small>
            </th>
            <td class="words">{kind}</td>
            <td>{sizeText(size)}</td>
            <td class="words">
              {[
                compressedSize !== null && `compressed to ${sizeText(compressedSize)}`,
                encrypted && "encrypted",
              ]
                .filter(Boolean)
                .join(", ")}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function InspectDialog({ file, close }: { file: File; close: () => void }) {
  const contents = useSignal<Inspection | null>(null);
  const failure = useSignal<Diagnostic[]>([]);
  useEffect(() => {
    (async () => {
      for await (const event of ask(`inspect?name=${encodeURIComponent(file.name)}`, file)) {
        if (event.type === "inspection") contents.value = event.contents;
        if (event.type === "failed") failure.value = event.diagnostics;
      }
    })();
  }, []);
  const programs = contents.value?.programs;
  return (
    <Dialog title={file.name} close={close}>
      <div class="scrolls report">
        <Messages of={failure.value} />
        {!programs && !failure.value.length && <Empty>Reading…</Empty>}
        {programs && (
          <p>
            {sizeText(file.size)}, {count(programs.length, "program")}. Every checksum holds.
          </p>
        )}
        {programs?.map(({ name, variant, signed, kernels, images }) => (
          <>
            <h3>
              Program {name} {variant && `(${variant})`} {signed && <mark>signed</mark>}
            </h3>
            <pre>{kernels.map((kernel) => `kernel ${kernel}`).join("\n")}</pre>
            <Images of={images} />
          </>
        ))}
      </div>
    </Dialog>
  );
}
