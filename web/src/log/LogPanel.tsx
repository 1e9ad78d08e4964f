import { useState } from "preact/hooks";
import type { Job } from "../api/types";
import { LogFilters } from "./LogFilters";
import { LogView } from "./LogView";
import { sourcesOf } from "./sources";
import type { LogFilter } from "./useLog";
import "./LogPanel.css";

export function LogPanel({ job }: { job: Job }) {
  const [filter, setFilter] = useState<LogFilter>({});
  const sources = sourcesOf(job);

  return (
    <section class="card log" aria-label="Log">
      <div class="card-header">
        <h2>Log</h2>
        <LogFilters sources={sources} filter={filter} onChange={setFilter} />
      </div>
      <LogView key={JSON.stringify(filter)} jobId={job.id} sources={sources} filter={filter} />
    </section>
  );
}
