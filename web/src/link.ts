// The source lines that are lit, in the editor and in every listing and graph.
import { signal } from "@preact/signals";
import type { Block, Listing } from "./server";
import { active, hasFile } from "./files";

export interface Place {
  file: string;
  line: number;
}

interface Link {
  places: Place[];
  from?: unknown; // the view in which they were selected, which must not scroll
  block?: { block: Block; listing: Listing }; // when they were selected in the graph
  follow?: boolean; // whether the listings scroll to them
}

export const link = signal<Link>({ places: [] });
export const cursorRequest = signal<{ line: number; column: number } | null>(null);

const key = ({ file, line }: Place) => `${line}:${file}`;

/** A test for whether a place is among these. */
export function among(places: Place[]) {
  const keys = new Set(places.map(key));
  return (place: Place | null) => place !== null && keys.has(key(place));
}

/** Lights the source of some instructions, in whichever tab it is. */
export function showSource(found: (Place | null)[], origin: Partial<Link>) {
  const places = found.filter((place) => place !== null);
  const opened = places.filter(({ file }) => hasFile(file));
  if (opened.length && !opened.some(({ file }) => file === active.value)) {
    active.value = opened[0].file;
  }
  link.value = { places, follow: true, ...origin };
}

export function goTo(file: string, line = 0, column = 0) {
  active.value = file;
  cursorRequest.value = { line, column };
}
