import type uPlot from "uplot";
import { whole } from "../format";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 15 });

export function stepLabels(_: uPlot, splits: number[]): string[] {
  const steps = splits.filter(Number.isInteger);
  const areRound = steps.every((step) => compact.format(step).length <= 5);
  return splits.map((step) => (steps.includes(step) ? (areRound ? compact.format(step) : whole(step)) : ""));
}

/** Takes more digits where the format would make neighbours alike. */
export function valueLabels(splits: (number | null)[], format: (value: number) => string): string[] {
  const values = splits.filter((value) => value !== null);
  const areDistinct = new Set(values.map(format)).size === values.length;
  return splits.map((value) =>
    value === null ? "" : areDistinct ? format(value) : String(Number(value.toPrecision(9))),
  );
}

export function timeLabels(
  _: uPlot,
  splits: number[],
  _axis: number,
  _space: number,
  interval: number,
): string[] {
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
  const parts: Intl.DateTimeFormatOptions =
    interval >= 86_400
      ? { month: "short", day: "numeric" }
      : {
          ...time,
          weekday: interval >= 6 * 3600 ? "short" : undefined,
          second: interval < 60 ? "2-digit" : undefined,
        };
  const clock = new Intl.DateTimeFormat(undefined, parts);
  return splits.map((second) => (Number.isInteger(second) ? clock.format(second * 1000) : ""));
}
