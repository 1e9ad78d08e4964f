import { useMemo } from "preact/hooks";
import { count } from "../format";
import { LogText } from "./LogText";
import type { ShownLine } from "./LogWindow";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

interface Props {
  jobId: string;
  line: ShownLine;
  search?: string;
  isChosen: boolean;
  withAttempt: boolean;
  withRole: boolean;
}

export function LogRow({ jobId, line, search, isChosen, withAttempt, withRole }: Props) {
  // Preact skips an element that it has seen, so a new line does not redraw all those above it.
  return useMemo(
    () => (
      <div class="log-line" data-id={line.id} data-stream={line.stream} data-chosen={isChosen}>
        <a
          href={`/jobs/${jobId}/logs?line=${line.id}`}
          title="Show it in the whole log"
          tabIndex={search ? 0 : -1}
        >
          {clock.format(new Date(line.at))}
        </a>
        <span class="log-source">
          {withAttempt && `#${line.attempt} `}
          {withRole ? `${line.role}/${line.rank}` : `rank ${line.rank}`}
        </span>
        <span class="log-text">
          {line.stream === "rankyard" && <b>rankyard: </b>}
          <LogText text={line.text} search={search} />
          {line.cut > 0 && <i class="muted"> … {count(line.cut, "more character")} in the download</i>}
        </span>
      </div>
    ),
    [jobId, line, search, isChosen, withAttempt, withRole],
  );
}
