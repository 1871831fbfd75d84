export function sizeText(bytes: number) {
  if (bytes < 1024) return `${bytes} B`;
  const [size, unit] = bytes < 2 ** 20 ? [bytes / 1024, "KiB"] : [bytes / 2 ** 20, "MiB"];
  return `${Number(size.toFixed(1))} ${unit}`;
}

export const count = (number: number, noun: string) =>
  `${number} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (fraction: number) => `${Math.round(fraction * 100)}%`;

const SERIES_COLOURS = 8;
export const seriesColour = (index: number) => `var(--series-${index % SERIES_COLOURS})`;
