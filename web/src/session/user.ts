import { createContext } from "preact";

/** The name of whoever is signed in. */
export const User = createContext("");
