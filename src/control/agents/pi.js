// Written by guarded-bashctl. This pi extension hands each of the model's commands to the guard.
const shell = SHELL_WORD;

export default function (pi) {
  pi.on("tool_call", (event) => {
    if (event.toolName === "bash") {
      event.input.command = `exec ${shell} -c '${event.input.command.split("'").join("'\\''")}'`;
    }
  });
}
