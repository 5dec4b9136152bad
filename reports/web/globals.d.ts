// The page loads uPlot as a plain script, and this declares its global.
import "uplot";
