// Runs in_pyodide.py in Pyodide. The argument is the folder that .ci/platforms has filled.
import path from "node:path";
import { pathToFileURL } from "node:url";

const folder = process.argv[2];
const runtime = pathToFileURL(path.join(folder, "node_modules/pyodide/pyodide.mjs"));
const pyodide = await (await import(runtime)).loadPyodide();
pyodide.mountNodeFS("/site", path.join(folder, "site"));
pyodide.mountNodeFS("/repo", process.cwd());
try {
  pyodide.runPython(`
    import runpy, sys
    sys.path[:0] = "/repo/src", "/site"
    runpy.run_path("/repo/.ci/in_pyodide.py")
  `);
} catch (error) {
  console.error(error.message); // left uncaught, it would print all of Pyodide's minified source
  process.exit(1);
}
