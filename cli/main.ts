#!/usr/bin/env node
import { Command } from "commander";

const program = new Command("omega-pipeline").enablePositionalOptions();
await program.parseAsync();
