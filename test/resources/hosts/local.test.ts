import { contract, open } from "./contract.ts";

contract(() => open({ by: "local", home: "/" }), 4);
