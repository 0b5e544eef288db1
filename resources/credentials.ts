// Keeps credentials in URLs out of what is shown.

/** Drops the credentials of every URL in a text. An ssh URL keeps its user, which is no secret and is needed. */
export const withoutCredentials = (text: string): string =>
  text.replace(/\b(https?:\/\/|oci:\/\/)[^\s/]*@/gi, "$1").replace(/(:\/\/[^\s/:@]*):[^\s/]*@/g, "$1@");
