import type { components } from "./schema.gen";

type Schemas = components["schemas"];

export type Attempt = Schemas["Attempt"];
export type Failure = Schemas["Failure"];
export type GPU = Schemas["GPU"];
export type Job = Schemas["Job"];
export type JobState = Schemas["JobState"];
export type JobSummary = Schemas["JobSummary"];
export type LogLine = Schemas["LogLine"];
export type Node = Schemas["Node"];
export type Problem = Schemas["Problem"];
export type Rank = Schemas["Rank"];
export type RoleSpec = Schemas["RoleSpec"];
