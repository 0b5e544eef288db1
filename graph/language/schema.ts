// The Schema of a pipeline file.

import * as Schema from "effect/Schema";
import { durationHint, parseDuration } from "../model/duration.ts";
import type { Json, JsonObject } from "../model/json.ts";
import { memoryHint, parseMemory } from "../model/memory.ts";
import type { Definitions, HostChoices } from "../model/pipeline.ts";
import { hasExpression } from "./template.ts";

const described = <A, I>(schema: Schema.Schema<A, I>, description: string) =>
  Schema.optional(schema).annotations({ description });

const matching = (pattern: RegExp, message: string) =>
  Schema.String.pipe(Schema.pattern(pattern, { message: () => message }));

const either = <Members extends readonly Schema.Schema.All[]>(message: string, ...members: Members) =>
  Schema.Union(...members).annotations({ message: () => ({ message, override: true }) });

const Anything = Schema.Unknown as Schema.Schema<Json>;
const Mapping: Schema.Schema<JsonObject> = Schema.Record({ key: Schema.String, value: Anything });
const Text = Schema.NonEmptyString;
const Texts = either("Write a name, or a list of them such as [a, b].", Text, Schema.Array(Text));
const Condition = either("Write true, false or an expression.", Schema.Boolean, Text);
const Choice = either("Write true, or patterns such as [out/*.csv].", Schema.Boolean, Text, Schema.Array(Text));
const Expression = matching(/^\s*\$\{\{[\s\S]*\}\}\s*$/, "Write an expression, as in ${{ params.name }}.");
const Scalar = either("Write text, a number or a boolean.", Schema.String, Schema.Number, Schema.Boolean);
const Count = either("Write a whole number, 0 or more.", Schema.NonNegativeInt, Expression);
const Duration = Schema.Union(Schema.String, Schema.Number).pipe(
  Schema.filter((written) => hasExpression(String(written)) || parseDuration(written) !== null, {
    message: () => ({ message: `This is not a duration. ${durationHint}`, override: true }),
    jsonSchema: {},
  }),
);
const Memory = Schema.Union(Schema.String, Schema.Number).pipe(
  Schema.filter((written) => hasExpression(String(written)) || parseMemory(String(written)) !== null, {
    message: () => ({ message: `This is not an amount of memory. ${memoryHint}`, override: true }),
    jsonSchema: {},
  }),
);
const Pattern = Schema.String.pipe(
  Schema.filter(
    (source) => {
      try {
        return Boolean(new RegExp(source));
      } catch {
        return "This is not a regular expression.";
      }
    },
    { jsonSchema: { format: "regex" } },
  ),
);

const Param = Schema.Struct({
  type: described(
    Schema.Literal("string", "number", "boolean", "path", "list", "map", "path-map"),
    "string unless given",
  ),
  default: described(Anything, "The value when none is given or remembered"),
  description: described(Schema.String, "Shown by --help"),
  choices: described(Schema.Array(Schema.String), "The values allowed"),
  env: described(Text, "A variable that gives the value when no flag does"),
  remember: described(Schema.Boolean, "Keep the value for later runs on the same subject"),
  about: described(Text, "TARGET or TARGET.FIELD: the remembered value is forgotten when that value changes"),
  apart: described(Schema.Boolean, "Runs with a value other than the default get their own status and history"),
  subject: described(Schema.Boolean, "Remembered parameters are kept under this one's value"),
  "names-subject": described(Pattern, "A regular expression whose first group finds the subject in this value"),
});

const hostSchema = ({ transports, schedulers }: HostChoices) =>
  Schema.Struct({
    ssh: described(Text, "An ssh destination or alias; without it the host is this computer"),
    transport: described(Schema.Literal(...transports), "How the host is reached"),
    scheduler: described(Schema.Literal(...schedulers), "What runs its jobs"),
    root: described(Text, "Where records and relative directories lie"),
    setup: described(Text, "Bash that runs before each script there, in the login environment; it enters the keys"),
    job: described(Job, "Defaults for the targets there that have job"),
    "max-jobs": described(
      Schema.Int.pipe(Schema.positive()).annotations({
        message: () => ({ message: "Write a whole number, 1 or more.", override: true }),
      }),
      "The most jobs of this pipeline in its queue at once",
    ),
    machines: described(Schema.Array(Text), "Take ssh and root from the user's settings for these machines"),
    detect: described(
      Schema.Record({ key: Schema.String, value: Pattern }),
      "Regular expressions for the hostname or for variables; if one matches, the host is this computer",
    ),
  });

const Job = Schema.Struct({
  queue: described(Text, "The queue or partition"),
  qos: described(Text, "The quality of service"),
  account: described(Scalar, "The allocation to charge"),
  walltime: described(Duration, "The time to ask for"),
  nodes: described(Count, "The number of nodes"),
  tasks: described(Count, "The number of processes"),
  threads: described(Count, "The processors for each process; also sets OMP_NUM_THREADS"),
  gpus: described(Count, "The GPUs on each node"),
  memory: described(Memory, "The memory on each node, as in 4G"),
  constraint: described(Text, "The kind of node, in the site's words"),
  resume: described(
    either("Write true, false or an expression.", Schema.Boolean, Expression),
    "Keep its files when it meets its wall time or is preempted, and submit it again, up to retries",
  ),
  options: described(Texts, "More arguments for the submit command"),
  chain: described(Text, "Jobs with one chain queue behind each other"),
  pack: described(Count, "How many instances share one allocation"),
});

const Container = Schema.Struct({
  image: Text.annotations({ description: "A name in a registry, a .sif file, or a directory with a root file system" }),
  mounts: described(Texts, "SOURCE:DESTINATION, with :ro after it for read-only"),
  engine: described(Text, "docker, podman, apptainer or bwrap, instead of whichever is there"),
  user: described(Scalar, "Who runs it: UID:GID, or image for the image's own user"),
  pull: described(Schema.Union(Schema.Literal("missing", "always", "never"), Expression), "When to ask the registry"),
});

const Lock = Schema.Struct({
  name: Text,
  places: described(Count, "How many targets may hold it at once; 1 unless given"),
  until: described(
    Schema.Struct({ file: Text, has: Text }),
    "Release the lock as soon as this file, in the target's directory, has this text",
  ),
});

const Target = Schema.Struct({
  description: described(Schema.String, "Shown by list"),
  extends: described(Texts, "Templates to start from: mappings merge, lists append, and the rest is replaced"),
  let: described(Mapping, "Names for expressions, which its other expressions and its templates can use"),
  setup: described(Text, "Bash that runs before its scripts, in the host's login environment; it enters the key"),
  run: described(Text, "A bash script, run with errexit and pipefail"),
  uses: described(Text, "A task kind, or a file that defines one, as in ./kind.mjs. Use it instead of run"),
  with: described(Mapping, "The task kind's arguments"),
  for: described(
    either(
      "Write a list, a glob, an expression, or a mapping from names to those.",
      Text,
      Schema.Array(Anything),
      Schema.Record({ key: Schema.String, value: Schema.Union(Text, Schema.Array(Anything)) }),
    ),
    "One instance per item",
  ),
  if: described(Condition, "Skip the target unless this holds"),
  needs: described(Texts, "Targets to build first"),
  wants: described(Texts, "Targets to try first; this one runs however they end"),
  "waits-for": described(Texts, "Targets to try first, for the order alone: nothing of them enters the key"),
  "may-need": described(Texts, "Targets that its task kind asks for while it runs; only those asked for are built"),
  recalls: described(Texts, "Targets whose latest results it sees, without building them"),
  after: described(Texts, "Jobs whose files this job reads; they need only be submitted"),
  inputs: described(Texts, "Files, directories and globs that it reads"),
  send: described(Texts, "Files of this computer, or outputs of another host, that are copied to its directory first"),
  outputs: described(Texts, "Files, directories and globs that it writes"),
  temporary: described(Choice, "true, or patterns: outputs to delete once every dependent is built"),
  fetch: described(Choice, "true, or patterns: outputs to copy to this computer"),
  tools: described(Texts, "Programs whose contents enter the key; without this they are guessed"),
  env: described(Schema.Record({ key: Schema.String, value: Scalar }), "Variables; they enter the key"),
  "pass-env": described(Texts, "The caller's secret variables; neither keyed nor stored"),
  always: described(Condition, "Run every time; dependents rebuild only if the result changes"),
  on: described(Text, "The host to run on, detached"),
  dir: described(Text, "A directory that the target owns"),
  "shared-as": described(Text, "Targets with the same shared-as and the same inputs share one dir and one run"),
  adopt: described(
    Schema.Struct({ uses: Text, with: Schema.optional(Mapping) }),
    "A task kind that looks for the result elsewhere",
  ),
  job: described(Schema.Union(Job, Schema.Boolean, Expression), "Run through the host's scheduler"),
  container: described(Schema.Union(Container, Text), "The image that its scripts run in"),
  lock: described(
    Schema.Union(Text, Schema.Array(Schema.Union(Text, Lock))),
    "Targets with one lock run one at a time",
  ),
  cores: described(Count, "How many of the -j slots it takes"),
  timeout: described(Duration, "The longest that it may run"),
  retries: described(Count, "How often to try again after a failure"),
  subject: described(Schema.Literal(false), "With false, a command for it has no subject and remembers nothing"),
  outward: described(
    Schema.String.pipe(Schema.pattern(/^[a-z][a-z0-9-]*$/)).annotations({
      message: () => ({
        message: "Name the flag that allows it, in lower case and without dashes in front, as in deploy.",
        override: true,
      }),
    }),
    "It acts only when this flag is given",
  ),
});

/** What its keys hold is checked in the targets that extend it, where it is whole. */
const Template = Schema.Struct(
  Object.fromEntries(Object.keys(Target.fields).map((key) => [key, Schema.optional(Anything)])),
);

export const pipelineSchema = (choices: HostChoices): Schema.Schema<Partial<Definitions> & { readonly version: 1 }> =>
  Schema.Struct({
    version: Schema.Literal(1).annotations({ message: () => "This program reads version: 1." }),
    name: described(
      matching(/^\w[\w.-]{0,63}$/, "Use up to 64 letters, digits, _ . and -."),
      "Tells this pipeline's work from that of others on the same root; the folder's name unless given",
    ),
    include: described(
      Texts,
      "Files, or the packaged omega, prism and e3sm, whose entries this file adds to or replaces",
    ),
    params: Schema.optional(Schema.Record({ key: Schema.String, value: Param })),
    vars: described(Mapping, "Data that expressions read as vars.NAME"),
    hosts: Schema.optional(Schema.Record({ key: Schema.String, value: hostSchema(choices) })),
    templates: described(Schema.Record({ key: Schema.String, value: Template }), "Partial targets, for extends"),
    targets: Schema.optional(Schema.Record({ key: Schema.String, value: Target })),
  }) as never;
