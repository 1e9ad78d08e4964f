import { api, bodyOf } from "../api/client";
import type { operations } from "../api/schema.gen";

export function loadJobs(query: operations["listJobs"]["parameters"]["query"], signal?: AbortSignal) {
  return bodyOf(api.GET("/api/v1/jobs", { params: { query }, signal }));
}
