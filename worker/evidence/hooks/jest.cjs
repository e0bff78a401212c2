// A Jest reporter that hands each test to node.cjs.
module.exports = class {
  onTestResult(_, { testFilePath, testResults, testExecError }) {
    const record = process[Symbol.for("signalbox.record")];
    if (!record) return;
    for (const { ancestorTitles, title, status, failing } of testResults) {
      const verdict = status === "failed" || (status === "passed" && !failing) ? status : "skipped";
      record(testFilePath, [...ancestorTitles, title], verdict);
    }
    if (testExecError) record(testFilePath, [], "failed");
  }

  getLastError() {}
};
