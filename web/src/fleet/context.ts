import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { FleetNode, Silence } from "./types";

interface Surroundings {
  nodesByName: Map<string, FleetNode>;
  silences: Silence[];
  /** Those of every node. The headline shows them, so tiles need not. */
  commonLabels: string[];
  mayOperate: boolean;
  refresh: () => void;
}

export const FleetContext = createContext<Surroundings>({
  nodesByName: new Map(),
  silences: [],
  commonLabels: [],
  mayOperate: false,
  refresh: () => {},
});

export const useFleet = (): Surroundings => useContext(FleetContext);
