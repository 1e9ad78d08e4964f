import type uPlot from "uplot";
import type { Theme } from "../ui/theme";
import { bounded, colourOf, INK, LARGEST, type Marker, type Picture } from "./series";

// Alarms that are closer than this are drawn as one band.
const BAND_GAP_PX = 24;

export const font = (scale: number) => `${11 * scale}px system-ui, sans-serif`;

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
export function drawExtremes(plot: uPlot, { series, logScale }: Picture, theme: Theme) {
  const floor = logScale ? (plot.scales.y?.min ?? 1) : -LARGEST;
  within(plot, (context) => {
    context.lineJoin = "round";
    context.globalAlpha = new Set(series.map(({ colour }) => colour)).size > 1 ? 0.5 : 1; // or they hide the lines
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

export function drawMarkers(plot: uPlot, { markers }: Picture, theme: Theme) {
  const { left, top, width, height } = plot.bbox;
  const gap = 4 * devicePixelRatio;
  let labelledUpTo = -Infinity;
  within(plot, (context) => {
    context.font = font(devicePixelRatio);
    context.textAlign = "left";
    context.textBaseline = "top";
    context.setLineDash([gap / 2, gap]);
    for (const { at, to, label, alarming } of placed(plot, markers)) {
      context.fillStyle = `${INK[theme].alarm}1f`;
      context.fillRect(at, top, to - at, height);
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

function placed(plot: uPlot, markers: Marker[]) {
  const bands: (Marker & { at: number; to: number })[] = [];
  for (const marker of markers.toSorted((a, b) => a.x - b.x)) {
    const at = Math.min(plot.valToPos(marker.x, "x", true), plot.bbox.left + plot.bbox.width - 1);
    const open = marker.alarming && bands.findLast(({ alarming }) => alarming);
    if (open && at - open.to < BAND_GAP_PX * devicePixelRatio) open.to = at;
    else bands.push({ ...marker, at, to: at });
  }
  return bands;
}
