import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { bytes, quantity } from "../format";
import type { Theme } from "../ui/theme";
import { colourOf, extentOf, INK, type Marker, type Range, type Series } from "./series";

export interface Picture {
  series: Series[];
  markers: Marker[];
  range: Range;
  isTime: boolean;
  logScale: boolean;
  fromZero: boolean;
  format(value: number): string;
}

interface Wiring {
  /** Gives the latest, since new data must not end a drag. */
  picture(): Picture;
  onPoint(at: { x: number; left: number } | undefined): void;
  onSelect?(range: Range): void;
}

const FEW_POINTS = 3;
const POWERS_OF_TWO = Array.from({ length: 60 }, (_, power) => 2 ** power);
const FONT_PX = 11;
const FONT = "system-ui, sans-serif";
// Beyond this, the arithmetic of an axis overflows.
const LARGEST = 1e300;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 7 });

export function dataOf({ series, logScale }: Picture): uPlot.AlignedData {
  if (series.length === 0) return [[]];
  return uPlot.join(
    series.map(({ x, y }) => [x, y.map((value) => (logScale && value <= 0 ? null : bounded(value)))]),
  );
}

function bounded(value: number): number {
  return Math.max(Math.min(value, LARGEST), -LARGEST);
}

export function createPlot(host: HTMLElement, theme: Theme, { picture, onPoint, onSelect }: Wiring): uPlot {
  const { series, isTime, logScale } = picture();
  const axis: uPlot.Axis = {
    stroke: INK[theme].text,
    font: `${FONT_PX}px ${FONT}`,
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
        size: 64,
        ...(picture().format === bytes && { incrs: POWERS_OF_TWO }),
        values: (_, splits) => splits.map((value) => (value === null ? "" : picture().format(value))),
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

function stepLabels(_: uPlot, splits: number[]): string[] {
  return splits.map((step) =>
    Number.isInteger(step) ? (Math.abs(step) < 1e15 ? compact.format(step) : quantity(step)) : "",
  );
}

function timeLabels(_: uPlot, splits: number[], _axis: number, _space: number, interval: number): string[] {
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

function heightRange({ series, logScale, fromZero }: Picture): uPlot.Range.MinMax {
  const values = series.flatMap(({ low, y, high }) => [low, y, high]);
  const [low, high] = extentOf(
    values.map((list) => list.filter((value) => !logScale || value > 0).map(bounded)),
  ) ?? [1, 1];
  if (logScale) return uPlot.rangeLog(Math.max(low, 1 / LARGEST), Math.max(high, 1 / LARGEST), 10, false);
  return uPlot.rangeNum(fromZero ? Math.min(low, 0) : low, high, 0.05, true);
}

function within(plot: uPlot, draw: (context: CanvasRenderingContext2D) => void) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.lineWidth = devicePixelRatio;
  draw(ctx);
  ctx.restore();
}

/** Shades from each bucket's lowest value to its highest, and outlines that so that a narrow spike shows. */
function drawExtremes(plot: uPlot, { series, logScale }: Picture, theme: Theme) {
  const floor = logScale ? (plot.scales.y?.min ?? 1) : -LARGEST;
  within(plot, (context) => {
    context.lineJoin = "round";
    for (const one of series) {
      if (one.undone && one.x.length > 0) {
        // The steps that were done again would hide it.
        const [from = 0, to = 0] = [one.x[0], one.x.at(-1)].map((x) => plot.valToPos(x as number, "x", true));
        context.fillStyle = `${colourOf(one, theme)}26`;
        context.fillRect(from, plot.bbox.top, to - from, plot.bbox.height);
      }
      const edge = (values: number[]) =>
        values.map((value, i) => [one.x[i] as number, Math.max(bounded(value), floor)] as const);
      context.beginPath();
      for (const [x, y] of [...edge(one.high), ...edge(one.low).reverse()]) {
        context.lineTo(plot.valToPos(x, "x", true), plot.valToPos(y, "y", true));
      }
      context.fillStyle = `${colourOf(one, theme)}22`;
      context.strokeStyle = `${colourOf(one, theme)}${one.undone ? "22" : "55"}`;
      context.fill();
      context.stroke();
    }
  });
}

function drawMarkers(plot: uPlot, { markers }: Picture, theme: Theme) {
  const { left, top, width, height } = plot.bbox;
  const gap = 4 * devicePixelRatio;
  let labelledUpTo = -Infinity;
  within(plot, (context) => {
    context.font = `${FONT_PX * devicePixelRatio}px ${FONT}`;
    context.textAlign = "left";
    context.textBaseline = "top";
    context.setLineDash([gap / 2, gap]);
    for (const { x, label, alarming } of markers.toSorted((a, b) => a.x - b.x)) {
      const at = Math.min(plot.valToPos(x, "x", true), left + width - 1);
      context.fillStyle = context.strokeStyle = alarming ? INK[theme].alarm : INK[theme].text;
      context.beginPath();
      context.moveTo(at, top);
      context.lineTo(at, top + height);
      context.stroke();
      const room = context.measureText(label).width + gap;
      const start = at + room > left + width ? at - room : at + gap;
      if (start > labelledUpTo) {
        context.fillText(label, start, top + gap);
        labelledUpTo = start + room;
      }
    }
  });
}
