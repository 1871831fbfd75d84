// A listing: read-only text whose gutter gives each instruction's source line.
import { standardKeymap } from "@codemirror/commands";
import { Compartment, EditorState } from "@codemirror/state";
import { EditorView, GutterMarker, gutter, keymap } from "@codemirror/view";
import { effect, signal } from "@preact/signals";
import { main } from "../files";
import { among, link, showSource } from "../link";
import type { Place } from "../link";
import type { Listing } from "../server";
import { preferredKernel } from "../work";
import { sameLines } from "./differences";
import { assembly } from "./languages";
import { common, lineMarks, lit, range, reveal, selectedLines, setText } from "./shared";

const changed = lineMarks("changed");

class SourceLine extends GutterMarker {
  constructor(readonly place: Place) {
    super();
  }

  eq({ place }: SourceLine) {
    return place.line === this.place.line && place.file === this.place.file;
  }

  toDOM() {
    const { file, line } = this.place;
    const className = file === main.peek() ? "" : "included";
    const label = { textContent: line, title: `${file}:${line}`, className };
    return Object.assign(document.createElement("span"), label);
  }
}

function sourceGutter(places: (Place | null)[]) {
  return gutter({
    class: "cm-lineNumbers source-lines",
    lineMarker(view, { from }) {
      const place = places[view.state.doc.lineAt(from).number - 1];
      return place ? new SourceLine(place) : null;
    },
  });
}

/** Disassemblers pad for a wide terminal, and NVIDIA's puts an address before each instruction. */
function narrowed(text: string) {
  return text.replace(/^ *\/\*[\da-f]{4,}\*\/ +/gm, "\t").replace(/^ {5,}/gm, "\t");
}

/** The lines of `text` that `other` lacks. */
const ownLines = (text: string, other: string) =>
  sameLines(text, other).flatMap((same, index) => (same ? [] : index + 1));

/** Where a listing's source line is in the editor now. */
export type Translate = (place: Place | null) => Place | null;

function litLines(listing: Listing | undefined, translate: Translate) {
  const { places, block: picked } = link.value;
  if (picked && picked.listing === listing)
    return range(picked.block.first + 1, picked.block.last + 1);
  const isLit = among(places);
  return listing?.places?.flatMap((place, at) => (isLit(translate(place)) ? at + 1 : [])) ?? [];
}

function kernelAt({ starts }: Listing, line: number) {
  const before = Object.keys(starts).filter((name) => starts[name] < line);
  return before.sort((one, other) => starts[other] - starts[one])[0];
}

export class ListingView {
  #view: EditorView;
  #listing = signal<Listing | undefined>(undefined);
  #gutter = new Compartment();
  #subject = "";
  #kernel = "";
  #stopLighting: () => void;

  constructor(parent: HTMLElement, translate: Translate) {
    this.#view = new EditorView({
      parent,
      extensions: [
        common,
        assembly,
        changed.field,
        this.#gutter.of(sourceGutter([])),
        EditorState.readOnly.of(true),
        keymap.of(standardKeymap),
        EditorView.contentAttributes.of({ "aria-label": "Listing" }),
        EditorView.updateListener.of(({ selectionSet, state, view }) => {
          if (!selectionSet || !view.hasFocus) return;
          const all = this.#listing.peek()?.places;
          const places = selectedLines(state).map((line) => translate(all?.[line - 1] ?? null));
          queueMicrotask(() => {
            this.#follow(selectedLines(state));
            showSource(places, { from: view });
          });
        }),
      ],
    });
    let followed = link.peek();
    this.#stopLighting = effect(() => {
      const lines = litLines(this.#listing.value, translate);
      this.#view.dispatch({ effects: lit.set(lines) });
      const { follow, from } = link.value;
      if (follow && from !== this.#view && followed !== link.value)
        reveal(this.#view, this.#follow(lines));
      followed = link.value;
    });
  }

  /** Gives those of the lines that are the chosen kernel's. If none is, it chooses theirs. */
  #follow(lines: number[]) {
    const listing = this.#listing.peek();
    const inKernel = () => lines.filter((line) => kernelAt(listing!, line) === this.#kernel);
    if (!listing || !lines.length) return lines;
    if (!inKernel().length) {
      preferredKernel.value = this.#kernel = kernelAt(listing, lines[0]) ?? this.#kernel;
    }
    return inKernel().length ? inKernel() : lines;
  }

  /** `subject` tells a new listing from a new build of the same one, which keeps its place. */
  show(subject: string, kernel: string, listing: Listing | undefined, other: Listing | undefined) {
    const view = this.#view;
    const text = narrowed(listing?.text ?? "");
    const places = listing?.places ?? [];
    setText(view, text);
    const differing = listing && other ? ownLines(text, narrowed(other.text)) : [];
    view.dispatch({
      effects: [this.#gutter.reconfigure(sourceGutter(places)), changed.set(differing)],
    });
    this.#listing.value = listing;
    if (!listing) this.#subject = "";
    else if (subject !== this.#subject || kernel !== this.#kernel) {
      [this.#subject, this.#kernel] = [subject, kernel];
      const { from } = view.state.doc.line((listing.starts[kernel] ?? 0) + 1);
      view.dispatch({ effects: EditorView.scrollIntoView(from, { y: "start", yMargin: 0 }) });
    }
  }

  destroy() {
    this.#stopLighting();
    this.#view.destroy();
  }
}
