/** Shell files are bundled as text. */
declare module "*.sh" {
  const text: string;
  export default text;
}
