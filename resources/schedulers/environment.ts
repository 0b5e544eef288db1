// What the engine needs to know of Slurm and PBS on any host: their programs, variables and options.

import { type BatchSystems, parseDuration } from "../../graph/index.ts";

const words = (text: string): readonly string[] => text.trim().split(/\s+/);

const commands = words(`
  sacct sacctmgr salloc sattach sbatch sbcast scancel scontrol scrontab sdiag seff sgather sinfo sprio squeue sreport
  srun sshare sstat strigger
  pbs_attach pbs_release_nodes pbs_rstat pbs_tmrsh pbsdsh pbsnodes qalter qdel qhold qmgr qmove qmsg qorder qrerun qrls
  qselect qsig qstat qsub tracejob`);

/** All but GitHub's tokens and the variables of an allocation that we were started in, less those that locate the scheduler. */
const submitVariables = `$(compgen -e | while read -r name; do case $name in
  (SLURM_CONF | SLURM_CONF_SERVER | SLURM_CLUSTERS | SLURM_JWT | PBS_CONF_FILE | PBS_DEFAULT | PBS_SERVER | PBS_EXEC) echo "$name" ;;
  (SLURM_* | SLURMD_* | PBS_* | OMEGA_PIPELINE_* | POLARIS_* | GH_TOKEN | GITHUB_TOKEN) ;;
  (*) echo "$name" ;; esac; done)`;

const jobVariables = words("SLURM_ SLURMD_ PBS_ PALS_ PMI_ CUDA_VISIBLE_ ROCR_VISIBLE_ OMEGA_PIPELINE_JOB_")
  .map((prefix) => `\${!${prefix}*}`)
  .join(" ");

/** sbatch's long options that shape a computation. Each takes a value. */
const slurmShaping = words(`
  nodes ntasks ntasks-per-node tasks-per-node ntasks-per-core ntasks-per-socket ntasks-per-gpu
  cpus-per-task cpus-per-gpu mincpus threads-per-core cores-per-socket sockets-per-node extra-node-info hint
  gpus gpus-per-node gpus-per-socket gpus-per-task gres tres-per-task constraint`);

const pbsShaping = /^(select|place|nodes|ncpus|mpiprocs|ompthreads|ngpus)=/i;

/** The shaping part of the value of qsub's `-l`: `select=2:mem=4gb,walltime=60` gives `select=2`. */
function shapingResources(list: string): string {
  const withoutMemory = (chunk: string) =>
    chunk
      .split(":")
      .filter((part) => !/^p?v?mem=/i.test(part))
      .join(":");
  return list
    .split(",")
    .map((resource) => resource.trim())
    .filter((resource) => pbsShaping.test(resource))
    .map((resource) => resource.replace(/(?<==).*/, (chunks) => chunks.split("+").map(withoutMemory).join("+")))
    .join(",");
}

/** The part of an option's value that shapes a computation, or "" if none does. */
function shapingValue(flag: string, value: string): string {
  // sbatch accepts any unambiguous start of a long option's name.
  if (flag.startsWith("--")) return slurmShaping.some((name) => name.startsWith(flag.slice(2))) ? value : "";
  if (flag === "-l") return shapingResources(value);
  // For qsub, -N is the job's name and -c its checkpoints. For sbatch, both are counts.
  return /[Nc]$/.test(flag) && !/^\d[\d,:km-]*$/i.test(value) ? "" : value;
}

/** A flag that may shape a computation, with its value if that is in the same word. `-HN2` is `-H -N 2`. */
const flagPattern = /^(--[\w-]+(?:=|$)|-l|-[HOQs]*[NncGCB])(.*)$/s;

function shapingOptions(options: readonly string[]): readonly string[] {
  return options.flatMap((word, index) => {
    const [, flag, joined] = flagPattern.exec(word) ?? [];
    if (!flag) return [];
    const value = shapingValue(
      flag.replace(/=$/, ""),
      joined || (flag.endsWith("=") ? "" : (options[index + 1] ?? "")),
    );
    if (!value) return [];
    return joined ? [flag + value] : [flag, value];
  });
}

/** sbatch reads a bare number as minutes, and qsub as seconds. Other short forms are left unread. */
function requestIn(script: string): ReturnType<BatchSystems["requestIn"]> {
  const header = script.match(/^#(SBATCH|PBS)\s.*/gm)?.join("\n") ?? "";
  const nodes = /(?:--nodes[= ]|^#SBATCH\s+-N *|\bselect=)(\d+)/m.exec(header)?.[1];
  const time = /(?:--time[= ]|^#SBATCH\s+-t *|\bwalltime=)([\d:-]+)/m.exec(header)?.[1] ?? "";
  const seconds = parseDuration(/^\d+$/.test(time) && header.startsWith("#SBATCH") ? `${time}m` : time);
  return { nodes: Number(nodes) || undefined, walltime: seconds || undefined };
}

export const batchSystems: BatchSystems = {
  commands,
  submitVariables,
  jobVariables,
  // Then srun passes all variables on, whatever sbatch exported.
  jobPrelude: '[ -z "${SLURM_JOB_ID-}" ] || export SLURM_EXPORT_ENV=ALL',
  submitDirVariables: ["SLURM_SUBMIT_DIR", "PBS_O_WORKDIR"],
  cpus: "${SLURM_CPUS_ON_NODE:-${NCPUS:-1}}",
  // srun does not take --cpus-per-task over from sbatch in every version of Slurm.
  threadVariables: ["OMP_NUM_THREADS", "SRUN_CPUS_PER_TASK"],
  requestIn,
  shapingOptions,
  isOutputOf: (id, file) => file.endsWith(`.o${Number.parseInt(id, 10)}`) || file === `slurm-${id}.out`,
  isArray: (options) => options.some((word) => /^(--array|-a|-J *\d+-\d|\d+-\d+(:\d+)?$)/.test(word)),
};
