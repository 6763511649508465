// Every view is a function of the URL and of what the server last said. Whatever changes either calls
// redraw(), which describes the whole screen again and patches the page to match.
import { onRedraw, redraw, render } from "./base/dom.js";
import { listen } from "./base/live.js";
import { route, watchRoute } from "./base/route.js";
import { isLoading, whileReading } from "./base/store.js";
import { watchTheme } from "./base/theme.js";
import { watchSession } from "./parts/session.js";
import { shell } from "./parts/shell.js";
import { watchShortcuts } from "./parts/shortcuts.js";
import { chooseView } from "./views/index.js";

const screen = document.getElementById("screen");

onRedraw(() => {
  const view = chooseView(route.path);
  document.title = `${view.title} · tiletune`;
  render(
    screen,
    whileReading(() => shell(view)),
  );
  screen.querySelector("main").ariaBusy = String(isLoading());
});

watchTheme();
watchSession();
watchRoute();
watchShortcuts();
listen();
addEventListener("resize", redraw);
