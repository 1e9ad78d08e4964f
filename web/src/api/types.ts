import type { components } from "./schema.gen";

type Schemas = components["schemas"];

export type Attempt = Schemas["Attempt"];
export type Axis = Schemas["Axis"];
export type Checkpoint = Schemas["Checkpoint"];
export type ClusterEvent = Schemas["Event"];
export type CurveLine = Schemas["CurveLine"];
export type Failure = Schemas["Failure"];
export type FileEntry = Schemas["File"];
export type Goodput = Schemas["Goodput"];
export type GPU = Schemas["GPU"];
export type IndexVersion = Schemas["IndexVersion"];
export type Job = Schemas["Job"];
export type JobSpec = Schemas["JobSpec"];
export type JobState = Schemas["JobState"];
export type JobSummary = Schemas["JobSummary"];
export type LogLine = Schemas["LogLine"];
export type MetricName = Schemas["MetricName"];
export type Node = Schemas["Node"];
export type Problem = Schemas["Problem"];
export type Rank = Schemas["Rank"];
export type RoleSpec = Schemas["RoleSpec"];
export type Shuffle = Schemas["Shuffle"];
export type StackGroup = Schemas["StackGroup"];
export type Tensor = Schemas["Tensor"];
export type Token = Schemas["Token"];
export type Traffic = Schemas["Traffic"];
