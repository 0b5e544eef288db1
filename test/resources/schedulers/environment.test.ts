import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { batchSystems } from "../../../resources/schedulers/environment.ts";

const shaping = (line: string) => batchSystems.shapingOptions(line.split(" ")).join(" ");

test.each([
  "--nodes=2 --ntasks 8 --ntasks-per-node=4 --cpus-per-task 2",
  "-N2 -n 8 -c2 -G 4 -C gpu&hbm80g",
  "-N 2-4 -HN2",
  "--gres=gpu:a100:4 --gpus-per-task 1 --constraint cpu --hint=nomultithread",
  "--cpus-per-t=2 --constr cpu",
  "-l select=2:ncpus=4:mpiprocs=4 -lplace=scatter -l ncpus=4,mpiprocs=2",
])("%s shapes a job, also among other options", (line) => {
  expect(shaping(line)).toBe(line);
  expect(shaping(`--requeue -p debug ${line} --mem 4G`)).toBe(line);
});

test.each([
  "--partition=debug -q normal --account abc -A abc --time=10 -t 10",
  "--mem=4G --mem-per-cpu 1G --mem-per-gpu=1G --mail-type=END --signal=B:USR1@60 --export=NONE --no-requeue",
  "-N name -c n -m abe -M a@example.org -V -v N=1 -l walltime=1:00:00,mem=4gb -lfilesystems=home",
])("%s does not", (line) => expect(shaping(line)).toBe(""));

test.each([
  ["-l select=2:mem=4gb:ncpus=4+1:ngpus=1:vmem=1gb", "-l select=2:ncpus=4+1:ngpus=1"],
  ["-lwalltime=1:00:00,select=mem=1gb:ncpus=2,place=pack", "-lselect=ncpus=2,place=pack"],
])("memory and time are taken out of %s", (line, kept) => expect(shaping(line)).toBe(kept));

test("arrays are recognised in both dialects", () => {
  const lines = ["--array=1-3", "-a 1,2", "-J 1-3", "-J1-9:2", "-J name --nodes=2"];
  expect(lines.map((line) => batchSystems.isArray(line.split(" ")))).toEqual([true, true, true, true, false]);
});

test("a job's script gets the allocation's variables, and a submit command does not", () => {
  const env = { PATH: process.env.PATH, SLURM_JOB_ID: "1", SLURM_CONF: "c", PBS_JOBID: "1", GH_TOKEN: "t", OWN: "1" };
  const names = (words: string) =>
    execFileSync("bash", ["--norc", "-c", `echo ${words}`], { env, encoding: "utf8" })
      .split(/\s+/)
      .filter((name) => name in env)
      .sort();
  expect(names(batchSystems.submitVariables)).toEqual(["OWN", "PATH", "SLURM_CONF"]);
  expect(names(batchSystems.jobVariables)).toEqual(["PBS_JOBID", "SLURM_CONF", "SLURM_JOB_ID"]);
});
