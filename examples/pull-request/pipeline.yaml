# Tests a pull request of any CMake project on two hosts, and comments on it. docs/guide/pull-requests.md walks through it.
version: 1

params:
  repo: { remember: true, description: "The repository on GitHub, as OWNER/NAME" }
  pr: { type: number, subject: true, description: The pull request }
  source: { remember: true, default: ., description: The folder that has the top CMakeLists.txt }

hosts: # Both are this computer, until you give them ssh and a root there.
  first: { transport: local, scheduler: local, root: out/first }
  second: { transport: local, scheduler: local, root: out/second }

targets:
  comment:
    description: The results, as a comment on the pull request
    wants: [test]
    uses: github.comment
    with: { repo: "${{ params.repo }}", number: "${{ params.pr }}", commit: "${{ pull.head }}", title: CMake and CTest }
  pull:
    description: The pull request as it is now
    uses: github.pull
    with: { repo: "${{ params.repo }}", number: "${{ params.pr }}" }
  tree:
    description: Its head commit, on each host
    for: { host: [first, second] }
    on: ${{ host }}
    dir: ${{ pull.head }}/source
    uses: git.tree
    with: { from: "${{ pull.from }}", commit: "${{ pull.head }}", submodules: true }
  test:
    description: The build and the tests, on each host
    for: { host: [first, second] }
    on: ${{ host }}
    dir: ${{ pull.head }}/build
    env: { source: "${{ tree.dir }}/${{ params.source }}" }
    run: |
      cmake -S "$source" -B .
      cmake --build . --parallel 4
      ctest --output-on-failure --no-tests=error
