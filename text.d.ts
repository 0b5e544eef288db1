/** Shell files are bundled as text. */
declare module "*.sh" {
  const text: string;
  export default text;
}

declare module "picomatch/posix.js" {
  export { default } from "picomatch";
}

declare module "*.css" {
  const text: string;
  export default text;
}

declare module "*.py" {
  const text: string;
  export default text;
}
