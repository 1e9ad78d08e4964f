import type { Job } from "../api/types";
import { Shuffles } from "./Shuffles";
import { Tensors } from "./Tensors";
import { TrafficCard } from "./TrafficCard";

export function DataTab({ job }: { job: Job }) {
  return (
    <>
      <Shuffles job={job} />
      <Tensors job={job} />
      <TrafficCard job={job} />
    </>
  );
}
