// Chooses the proxy for an address from HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

/** Lower-case names win, as in curl. An entry of NO_PROXY covers its subdomains, and loopback is never proxied. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const read = (name: string): string => (env[name.toLowerCase()] || env[name] || "").trim();
  const [name, defaultPort] = url.protocol === "https:" ? ["HTTPS_PROXY", 443] : ["HTTP_PROXY", 80];
  const spellings = [`.${url.hostname}`, `.${url.hostname}:${url.port || defaultPort}`];
  const covers = (entry: string): boolean =>
    entry === "*" || spellings.some((host) => host.endsWith(entry.toLowerCase().replace(/^(\*?\.)?/, ".")));
  if (
    !read(name) ||
    isLoopback(url) ||
    read("NO_PROXY")
      .match(/[^\s,]+/g)
      ?.some(covers)
  )
    return undefined;
  const proxy = read(name).replace(/^(?!\w+:\/\/)/, "http://");
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  throw new Error(`${name} is not the address of an HTTP proxy. Write http://HOST:PORT, or unset it`);
}
