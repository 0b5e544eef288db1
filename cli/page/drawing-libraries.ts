// What the page uses of the libraries that lay out its graph and draw its charts. The build bundles this file apart.
export { Graph, layout } from "@dagrejs/dagre";
export { axisX, axisY, barX, dot, gridX, gridY, lineY, plot, ruleX, text } from "@observablehq/plot";
export { parseHTML } from "linkedom/worker";
