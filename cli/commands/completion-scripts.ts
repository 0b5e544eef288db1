// The `completion` command: prints the script that sets up a shell's completion.

// Each script hands the line up to the cursor to `complete`, and offers file names if that has nothing.
const scripts = {
  // Bash breaks words at : and =, and replaces only the last piece, which is $2.
  bash: `_omega_pipeline() {
  local word rest
  COMPREPLY=()
  while IFS=$'\\t' read -r word rest; do
    printf -v word %q "$word"
    COMPREPLY+=("$word")
  done < <(omega-pipeline complete -- "\${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
}
complete -o default -F _omega_pipeline omega-pipeline
`,
  zsh: `_omega_pipeline() {
  local -a offers
  offers=(\${(f)"$(omega-pipeline complete -- "\${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  offers=("\${(@)offers//:/\\\\:}")
  offers=("\${(@)offers/$'\\t'/:}")
  _describe omega-pipeline offers || _files
}
compdef _omega_pipeline omega-pipeline
`,
  fish: `function __omega_pipeline
    set -l offers (omega-pipeline complete -- (commandline -cp | string collect) 2>/dev/null)
    string join \\n -- $offers
    set -q offers[1]; or __fish_complete_path (commandline -ct)
end
complete -c omega-pipeline -f -a '(__omega_pipeline)'
`,
};

export function printScript(shell: keyof typeof scripts): void {
  process.stdout.write(scripts[shell]);
}
