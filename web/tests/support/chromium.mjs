import { chromium } from "playwright-core";

export const viewport = { width: 1440, height: 900 };

export const launch = () => chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
