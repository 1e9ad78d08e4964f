import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { bytes } from "../format";
import type { Theme } from "../ui/theme";
import { stepLabels, timeLabels, valueLabels } from "./labels";
import { drawExtremes, drawMarkers, font } from "./overlays";
import { bounded, colourOf, extentOf, INK, LARGEST, type Picture, type Range } from "./series";

interface Wiring {
  /** Gives the latest, since new data must not end a drag. */
  picture(): Picture;
  onPoint(at: { x: number; left: number } | undefined): void;
  onSelect?(range: Range): void;
}

const FEW_POINTS = 3;
const POWERS_OF_TWO = Array.from({ length: 60 }, (_, power) => 2 ** power);

export function dataOf({ series, logScale }: Picture): uPlot.AlignedData {
  if (series.length === 0) return [[]];
  return uPlot.join(
    series.map(({ x, y }) => [x, y.map((value) => (logScale && value <= 0 ? null : bounded(value)))]),
  );
}

export function createPlot(host: HTMLElement, theme: Theme, { picture, onPoint, onSelect }: Wiring): uPlot {
  const { series, isTime, logScale } = picture();
  const axis: uPlot.Axis = {
    stroke: INK[theme].text,
    font: font(1),
    grid: { stroke: INK[theme].grid, width: 1 },
    ticks: { show: false },
  };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: host.clientHeight,
    padding: [10, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: Boolean(onSelect), setScale: false, dist: 6 } },
    scales: {
      x: { time: isTime, range: () => picture().range },
      y: { distr: logScale ? 3 : 1, range: () => heightRange(picture()) },
    },
    axes: [
      { ...axis, size: 28, space: 80, ...(isTime ? { values: timeLabels } : { values: stepLabels }) },
      {
        ...axis,
        size: (_, labels) => 20 + 6.5 * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        // Left to itself, it would label nothing over very many decades.
        ...(logScale && { filter: thinned }),
        ...(picture().format === bytes && { incrs: POWERS_OF_TWO }),
        values: (_, splits) => valueLabels(splits, picture().format),
      },
    ],
    series: [
      {},
      ...series.map((one, i) => ({
        stroke: colourOf(one, theme),
        width: 1.5,
        dash: one.undone ? [4, 4] : undefined,
        spanGaps: true,
        points: {
          show: () => (picture().series[i]?.x.length ?? 0) <= FEW_POINTS,
          size: 5,
          fill: colourOf(one, theme),
        },
      })),
    ],
    hooks: {
      drawAxes: [(plot) => drawExtremes(plot, picture(), theme)],
      draw: [(plot) => drawMarkers(plot, picture(), theme)],
      setCursor: [
        (plot) => {
          const { left = -1 } = plot.cursor;
          onPoint(left < 0 ? undefined : { x: plot.posToVal(left, "x"), left: left + plot.over.offsetLeft });
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width > 0) onSelect?.([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
        },
      ],
    },
  };
  return new uPlot(options, dataOf(picture()), host);
}

function heightRange({ series, logScale, fromZero }: Picture): uPlot.Range.MinMax {
  const values = series.flatMap(({ low, y, high }) => [low, y, high]);
  const [low, high] = extentOf(
    values.map((list) => list.filter((value) => !logScale || value > 0).map(bounded)),
  ) ?? [1, 1];
  if (logScale) return [toOneDigit(low * 0.99, Math.floor), toOneDigit(high * 1.01, Math.ceil)];
  return uPlot.rangeNum(fromZero ? Math.min(low, 0) : low, high, 0.05, true);
}

function thinned(_: uPlot, splits: number[]): (number | null)[] {
  const decades = splits.filter((value) => /^1e/.test(value.toExponential(5).replace(/\.0+/, "")));
  const wanted = decades.length >= 3 ? decades : splits;
  const stride = Math.ceil(wanted.length / 6);
  return splits.map((value) =>
    wanted.indexOf(value) % stride === 0 && wanted.includes(value) ? value : null,
  );
}

function toOneDigit(value: number, round: (digit: number) => number): number {
  const [digit, exponent] = Math.max(value, 1 / LARGEST)
    .toExponential()
    .split("e");
  return Number(`${round(Number(digit))}e${exponent}`);
}
