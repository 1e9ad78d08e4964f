import { render } from "preact";
import { LocationProvider } from "preact-iso/router";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/forms.css";
import { App } from "./App";
import { takeExpiredLinkFlag } from "./session/expiredLink";

const linkExpired = takeExpiredLinkFlag();

render(
  <LocationProvider>
    <App linkExpired={linkExpired} />
  </LocationProvider>,
  document.body,
);
