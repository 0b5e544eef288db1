// The engine's one entry: all that the other folders may import.

export type { Request } from "./build/command.ts";
export { execAfterSetup, pathAfterSetup } from "./build/environment.ts";
export { type CleanedHost, type Cleaning, cleanHost, type Layout } from "./clean/clean.ts";
export { type Candidate, type Claim, type Item, outermost } from "./clean/item.ts";
export { fieldsFrom, namesIn } from "./clean/measure.ts";
export { indexBy, lineage } from "./clean/paths.ts";
export { parseSize, sizeText } from "./clean/size.ts";
export { keepRecord, keptRecord } from "./history/fetched.ts";
export { Journal } from "./history/journal.ts";
export { LastBuild } from "./history/last-build.ts";
export {
  knownSubjects,
  type LastState,
  lastSeenIn,
  lastStates,
  movedOn,
  noteStates,
  statesName,
} from "./history/last-states.ts";
export { checkPipeline } from "./language/check.ts";
export { decodeAt } from "./language/decode.ts";
export { loadPipeline, located } from "./language/load.ts";
export { flagOfSubject, type Settled, settleAlone, settleParams } from "./language/params.ts";
export { pipelineSchema } from "./language/schema.ts";
export { locate, readYaml } from "./language/source.ts";
export { fill, hasExpression, parseTemplate, pathOf, referencesIn } from "./language/template.ts";
export { isDefect } from "./model/defect.ts";
export { durationHint, formatDuration, parseDuration } from "./model/duration.ts";
export {
  attempting,
  Failed,
  type HostError,
  Mistake,
  messageOf,
  reasonOf,
  type Stop,
  Waiting,
  Withheld,
} from "./model/errors.ts";
export {
  type Entry,
  type Hashed,
  type Listing,
  millisecondsIn,
  type Query,
  type Snapshot,
  stampName,
} from "./model/files.ts";
export {
  asText,
  byText,
  canonical,
  isList,
  isObject,
  type Json,
  type JsonObject,
  parseStored,
  sha256,
} from "./model/json.ts";
export { type Change, isOpaque } from "./model/key.ts";
export { memo } from "./model/memo.ts";
export { bytesOf, nameFrom } from "./model/names.ts";
export {
  type Ended,
  type Event,
  hasResult,
  isSettled,
  type Outcome,
  rootOf,
  type State,
  valueIn,
} from "./model/outcome.ts";
export { globOf, tidy } from "./model/patterns.ts";
export {
  type HostSpec,
  isDetached,
  many,
  type Pipeline,
  type Source,
  splitSelector,
  stateDirName,
  type TargetDefinition,
  variablesRead,
} from "./model/pipeline.ts";
export type { ResultRecord } from "./model/record.ts";
export { firstError, scriptFailure } from "./model/script.ts";
export { masking, removedValue, secretFinder } from "./model/secrets.ts";
export { commandLine, exportsOf, quote, sh } from "./model/shell.ts";
export { asideName, stampIsBuilt } from "./model/stamp.ts";
export { suggest } from "./model/suggest.ts";
export { nodeHoursOf, type Span, totalRequest } from "./model/usage.ts";
export { checkValueSize, parseValue } from "./model/value.ts";
export { expandStatic } from "./plan/expand.ts";
export { namedOutputs, selectorsFor } from "./plan/file-goals.ts";
export { Owners } from "./plan/owners.ts";
export type { StoredAttempt } from "./runners/hosted/attempt.ts";
export { AttemptStore } from "./runners/hosted/attempt-store.ts";
export { type Cancellation, cancelOn } from "./runners/hosted/cancel.ts";
export { openStore } from "./runners/hosted/names.ts";
export { call, probe, requestStop, runtime, type StepState, shell, stepProgram } from "./runners/hosted/runtime.ts";
export { make } from "./runners/runners.ts";
export { Found, type Match } from "./services/adoption.ts";
export { type Contained, type ContainerSpec, Containers, isSameImage } from "./services/container.ts";
export { type Disk, localDisk } from "./services/disk.ts";
export {
  codeOf,
  creating,
  fileNameFor,
  ifThere,
  processTag,
  quietly,
  readIfThere,
  writeAtomically,
} from "./services/fs.ts";
export { HashCache } from "./services/hash-cache.ts";
export {
  type FileStat,
  type Host,
  Hosts,
  type Input,
  isHere,
  type Output,
  openHost,
  together,
} from "./services/host.ts";
export { entryOf, hashFile, hashOnce } from "./services/local-files.ts";
export { inheritedVariables, LocalShell, type ShellCommand } from "./services/local-shell.ts";
export { tailOf } from "./services/log-tail.ts";
export type { BatchSystems, JobEnding, JobState, QueueOptions, Scheduler, Submission } from "./services/scheduler.ts";
export { Slots } from "./services/slots.ts";
export { type Progress, type Saving, type Store, Stores, type Version } from "./services/store.ts";
export { secretsOf, variablesNamed } from "./services/target.ts";
export type {
  AnyTaskKind,
  JobEnd,
  LastSeen,
  MayNeed,
  Recalled,
  Result,
  StepEnd,
  Submitter,
  Surroundings,
  TaskContext,
  TaskKind,
  TaskKinds,
  Wanted,
} from "./services/task.ts";
export { type Location, transfer } from "./services/transfer.ts";
