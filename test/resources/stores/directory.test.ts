import { directoryStore } from "../../../resources/stores/directory.ts";
import { scratch } from "../../support/command.ts";
import { storeContract } from "../../support/store-contract.ts";

storeContract(() => directoryStore(`file://${scratch()}/store`));
