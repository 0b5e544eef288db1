import { afterAll } from "vitest";

/** Gives a function that keeps a server until the calling file's tests have ended, and then stops it. */
export function serverKeeper() {
  const servers: { stop(): Promise<void> }[] = [];
  afterAll(() => Promise.all(servers.map((server) => server.stop())));
  return <Server extends (typeof servers)[number]>(server: Server) => {
    servers.push(server);
    return server;
  };
}
