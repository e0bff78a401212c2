// A Vitest reporter that hands each test to node.cjs.
export default class {
  onInit(vitest) {
    this.vitest = vitest;
  }

  // Up to version 2.
  onFinished() {
    this.onTestRunEnd();
  }

  onTestRunEnd() {
    const record = process[Symbol.for("signalbox.record")];
    if (!record) return;
    record.tests.length = 0; // version 3 calls both
    const walk = (file, task, titles) => {
      const { state, errors = [], error } = task.result || {};
      if (!task.tasks) {
        record(file, titles, state === "fail" ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped");
        return;
      }
      if (state === "fail" && (errors.length || error)) record(file, titles, "failed");
      for (const inner of task.tasks) walk(file, inner, [...titles, inner.name]);
    };
    for (const file of this.vitest.state.getFiles()) walk(file.filepath, file, []);
    record.save();
  }
}
