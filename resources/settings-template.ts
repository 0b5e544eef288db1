// The settings file that `doctor --write-settings` writes, for the user to fill in.
export const settingsTemplate: string = `[polaris_pr_test]
# Where runs, baselines and worktrees go. On a supercomputer, use scratch, as in $SCRATCH/polaris_pr_test.
work_base = ~/polaris_pr_test
# A clone of E3SM-Project/Omega, on the same file system.
omega_repo = ~/Omega
# Your fork, to which test branches are pushed.
# fork = git@github.com:USER/E3SM.git
# On a supercomputer: a deployed checkout of Polaris's main.
# polaris_main = ~/polaris/main

[machines]
# The machines to reach over ssh, as SSH_HOST:POLARIS_CHECKOUT. Each needs a file like this one of its own.
# aurora = aurora:~/polaris/main
# chrysalis = chrysalis:~/polaris/main
# pm-cpu = perlmutter:~/polaris/main
`;
