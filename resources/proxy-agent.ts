// Connects a request through an HTTP proxy. This file is loaded only when a proxy is set.
import type { Agent, ClientRequest } from "node:http";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";

/** The agent for one request to `url`. `signal` closes its connection to the proxy. */
export function proxyAgent(proxy: URL, url: URL, signal: AbortSignal): Agent {
  if (url.protocol === "http:") return new HttpProxyAgent(proxy, { signal });
  // The agent would pass off the proxy's refusal as the server's answer, and a 404 would then read as "nothing saved".
  const refuse = ({ statusCode }: { statusCode: number }, request: ClientRequest): void => {
    if (statusCode !== 200) request.destroy(new Error(`the proxy ${proxy.host} answered ${statusCode}`));
  };
  return new HttpsProxyAgent(proxy, { signal }).on("proxyConnect", refuse);
}
