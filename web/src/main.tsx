import { effect } from "@preact/signals";
import { render } from "preact";
import { keepBuilding } from "./builds";
import { keepWork } from "./storage";
import { Page, listenToWindow } from "./views/page";
import { main, theme } from "./work";

keepWork();
keepBuilding();
listenToWindow();
effect(() => {
  document.documentElement.dataset.theme = theme.value;
  document.title = `${main.value} – clkiln studio`;
});
render(<Page />, document.body);
