// SPDX-License-Identifier: GPL-2.0-or-later
// The API's answers, as docs/api.md describes them, and what the page's modules pass to one another.

type Label = string | number | null;
type Verdict = "changed" | "same" | "cannot tell" | "not judged";
/** A label, a module, and the kind of code. */
type FrameFacts = [string, string, string];
/** Parent, frame, samples, total, own samples and own total. The root has neither of the first two. */
type FlameNode = [number, number, number, number, number, number];

interface Span {
  from: number;
  to: number;
}
interface IsoSpan {
  from: string;
  to: string;
}
interface Zone {
  from: string;
  offset_seconds: number;
  name: string;
}
interface RunPeriod extends IsoSpan {
  run: number;
  scope: string;
  host: string;
}
interface BuildPeriod extends IsoSpan {
  module: string;
  build: string;
}
interface Marker {
  time: string;
  name: string;
  value: Label;
  trusted: boolean;
}
interface Gap extends IsoSpan {
  reason: string;
}

interface EventSum {
  name: string;
  unit: string;
  waits: boolean;
  samples: number;
  total: number;
  active_seconds: number;
  effective_samples: number;
  idle_threads: {name: string; samples: number; per_second: number; meaning: string} | null;
}

interface About extends IsoSpan {
  title: string;
  zones: Zone[];
  runs: RunPeriod[];
  events: EventSum[];
  keys: string[];
  warnings: string[];
}

interface Answer {
  preview?: {windows_read: number; stored_windows: number};
  warnings?: string[];
  comparison?: ComparisonHead;
}

interface TimelineStep extends IsoSpan {
  active_seconds: number;
  samples: number;
  totals: number[];
}
interface TimelineAnswer extends Answer {
  events: EventSum[];
  markers: Marker[];
  gaps: Gap[];
  facts: string;
  series: Label[];
  steps: TimelineStep[];
}

interface Change {
  base: number;
  value: number;
  verdict: Verdict;
}
interface ComparisonHead {
  per: string;
  base: IsoSpan & Answer;
  whole: Change;
  notes: string[];
  warnings: string[];
}
interface Figures {
  samples: number;
  per_second: number;
  share: number;
  share_low: number;
  share_high: number;
}
interface Row extends Figures {
  labels: Label[];
  inclusive_share?: number;
  rates?: Record<string, number>;
  change?: Change;
}
interface TableAnswer extends Answer {
  by: string[];
  rows: Row[];
  rows_left_out: number;
}

interface FlameAnswer extends Answer {
  active_seconds: number;
  pruned: boolean;
  frames: FrameFacts[];
  frame_ids: number[];
  nodes: FlameNode[];
  by?: string[];
  marks?: (Row | null)[];
}

interface Neighbour extends Figures {
  frame: FrameFacts;
}
interface FunctionInEvent {
  name: string;
  self: Figures;
  total: Figures;
  callers: Neighbour[];
  callees: Neighbour[];
  waits: Neighbour[];
}
interface FunctionAnswer extends Answer {
  events: FunctionInEvent[];
}

interface Instruction {
  address: number;
  text: string | null;
  target_name: string | null;
  file: string | null;
  line: number | null;
  source: string | null;
  samples: number[];
  total: number[];
}
interface Annotation extends Answer {
  events: {name: string; total: number}[];
  instructions: Instruction[];
}

interface Estimate {
  value: number;
  low: number;
  high: number;
}
interface ExplainedRow {
  module: string;
  function: string;
  share: number;
  bound: string;
  slots: Record<string, Estimate | null> | null;
  evidence: Record<string, Estimate>;
  lines: {line: string; share: number}[];
  loads: {line: string; level: string; share: number}[];
  gain: Estimate | null;
  advice: string | null;
  reason: string | null;
}
interface Explanation extends Answer {
  rows: ExplainedRow[];
  notes: string[];
}

interface RateChange {
  event: string;
  module: string;
  function: string;
  at: string;
  since: string;
  until: string;
  before: number;
  after: number;
  coincides: {kind: string; name: string}[];
}
interface ChangesAnswer extends Answer {
  changes: RateChange[];
}

/** The whole view. state.js has the meanings. */
interface State {
  event: string;
  from: number;
  to: number;
  last: number;
  run: string;
  build: string;
  baseFrom: number;
  baseTo: number;
  baseRun: string;
  baseBuild: string;
  noBase: boolean;
  only: string[];
  not: string[];
  stack: string;
  bottomUp: boolean;
  flip: boolean;
  byKind: boolean;
  noWaits: boolean;
  zoom: string;
  waitZoom: string;
  search: string;
  by: string;
  order: string;
  ascending: boolean;
  rows: number;
  name: string;
  module: string;
  tab: string;
  exact: boolean;
}

interface Side extends Partial<Span> {
  run?: string;
  build?: string;
}
/** Which samples a question is about. A base without a range is the one that was exported with the page. */
interface Scope {
  event: string;
  now: Side;
  base: Side | null;
  only: string[];
  not: string[];
}
/** How much of a long range is read: for a first answer, for a better one, or all of it. */
interface Effort {
  level: "quick" | "refined" | "exact";
  signal: AbortSignal;
}
interface FlameView {
  bottomUp: boolean;
  zoom: string;
}
interface TableView {
  by: string;
  order: string;
  ascending: boolean;
  rows: number;
  search: string;
}
interface FunctionName {
  name: string;
  module: string;
}

/** Where the figures come from: a server, or the file itself. */
interface Source {
  served: boolean;
  hasBase: boolean;
  about(): Promise<About>;
  builds(): Promise<BuildPeriod[]>;
  timeline(scope: Scope, by: string, effort: Effort): Promise<TimelineAnswer>;
  changes(scope: Scope, effort: Effort): Promise<ChangesAnswer>;
  flame(scope: Scope, view: FlameView, effort: Effort): Promise<FlameAnswer>;
  table(scope: Scope, view: TableView, effort: Effort): Promise<TableAnswer>;
  calls(scope: Scope, wanted: FunctionName, effort: Effort): Promise<FunctionAnswer>;
  annotate(scope: Scope, wanted: FunctionName, effort: Effort): Promise<Annotation>;
  /** Its first row is the function's, if it has any. */
  explain(scope: Scope, wanted: FunctionName, effort: Effort): Promise<Explanation>;
  /** The part of the event that has such a frame in its stack, if that can be told at once. */
  shareUnder?(scope: Scope, matches: (frame: FrameFacts) => boolean): number;
}

interface JudgedTable extends TableAnswer {
  event: string;
  frame_rows: [number, number][];
}
interface ExportedSide extends Omit<TimelineAnswer, "steps" | "series">, IsoSpan {
  steps: [number, number][];
}
interface Exported extends Omit<About, "events" | "keys" | "warnings"> {
  now: ExportedSide;
  base: ExportedSide | null;
  verdicts: JudgedTable[];
  judged_pairs: (IsoSpan & {base_from: string; base_to: string; tables: JudgedTable[]})[];
  changes: RateChange[];
  frames: FrameFacts[];
  frame_ids: number[];
  explanation: Explanation | {error: string};
  packed: string;
}

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: string);
}
