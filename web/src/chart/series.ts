import type { Theme } from "../ui/theme";

export interface Series {
  label: string;
  /** A number in the palette. */
  colour: number;
  /** Is drawn dashed and grey. */
  undone?: boolean;
  x: number[];
  y: number[];
  /** The extremes that each y stands for. */
  low: number[];
  high: number[];
}

export interface Marker {
  x: number;
  label: string;
  alarming?: boolean;
}

export type Range = [from: number, to: number];

const PALETTE: Record<Theme, string[]> = {
  light: ["#3d74e0", "#e07b12", "#2c9d5b", "#c9409a", "#8b5cd6", "#129aa8", "#8c6d3f", "#dc4040"],
  dark: ["#6b9df5", "#f0a04b", "#4fc184", "#e878bf", "#ae8ff0", "#43c3d1", "#c4a574", "#f07a75"],
};

export const COLOURS = PALETTE.light.length;

/** A canvas cannot use the style sheet's variables. */
export const INK: Record<Theme, Record<"text" | "grid" | "undone" | "alarm", string>> = {
  light: { text: "#5c6573", grid: "#eceef2", undone: "#8d96a5", alarm: "#b92c2c" },
  dark: { text: "#99a2b0", grid: "#242a33", undone: "#778191", alarm: "#f28b86" },
};

export function colourOf({ colour, undone }: Pick<Series, "colour" | "undone">, theme: Theme): string {
  return undone ? INK[theme].undone : (PALETTE[theme][colour % COLOURS] as string);
}

/** An exponential average that does not lean towards its first value. */
export function smoothed(values: number[], weight: number): number[] {
  let average = 0;
  let mass = 0;
  return values.map((value) => {
    mass = mass * weight + 1;
    average = average * (1 - 1 / mass) + value / mass;
    return average;
  });
}

export function extentOf(lists: number[][]): Range | undefined {
  const values = lists.flat();
  if (values.length === 0) return undefined;
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

/** Returns the index of the point that is nearest to x, unless the series is nowhere near. */
export function nearest({ x: places }: Series, x: number, slack: number): number | undefined {
  if (x < (places[0] ?? Infinity) - slack || x > (places.at(-1) ?? -Infinity) + slack) return undefined;
  const distances = places.map((place) => Math.abs(place - x));
  return distances.indexOf(Math.min(...distances));
}

export interface Picture {
  series: Series[];
  markers: Marker[];
  range: Range;
  isTime: boolean;
  logScale: boolean;
  fromZero: boolean;
  format(value: number): string;
}

/** Beyond this, the arithmetic of an axis overflows. */
export const LARGEST = 1e300;

export function bounded(value: number): number {
  return Math.max(Math.min(value, LARGEST), -LARGEST);
}
