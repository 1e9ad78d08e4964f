import { urlWith } from "../api/client";
import type { Job } from "../api/types";
import { RankFilter, useRankFilter } from "../job/RankFilter";
import { SearchBox, Select } from "../ui/controls";
import { useQuery } from "../ui/useQuery";
import { LogView } from "./LogView";
import "./log.css";

export function LogTab({ job }: { job: Job }) {
  const query = useQuery();
  const filter = { ...useRankFilter(), attempt: query.number("attempt"), search: query.text("search") };
  const line = query.number("line");

  return (
    <>
      <div class="toolbar">
        <SearchBox
          label="Search the log"
          value={filter.search}
          onSearch={(search) => query.set({ search, line: undefined })}
        />
        <RankFilter job={job} />
        {job.attempts.length > 1 && (
          <Select
            label="Attempt"
            options={[
              ["", "All attempts"],
              ...job.attempts.map(({ number }): [string, string] => [String(number), `attempt ${number}`]),
            ]}
            value={filter.attempt}
            onChoose={(attempt) => query.set({ attempt, line: undefined })}
          />
        )}
        <div class="actions">
          <a
            class="button"
            href={urlWith(`/api/v1/jobs/${job.id}/logs/text`, filter)}
            download={`${job.id}.log`}
          >
            Download
          </a>
        </div>
      </div>
      <LogView key={JSON.stringify([filter, line])} job={job} filter={filter} line={line} />
    </>
  );
}
