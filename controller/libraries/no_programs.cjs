// Node loads this before npm. Despite --ignore-scripts, npm prepares a dependency from a Git repository, and some of its
// releases run that package's scripts. Fetching from a registry starts no program, so none may start.
const { ChildProcess } = require("child_process");

ChildProcess.prototype.spawn = ({ args }) => {
  console.error(`Proctor refuses to run: ${args.join(" ")}`);
  process.exit(1);
};
