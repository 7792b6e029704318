//! Tables as solvers write them.

use tritonia::formats::ReadOptions;

use crate::support::*;

const ROWS: [f64; 6] = [0.0, 1.5, 300.0, 0.5, 2.5, 310.5];

#[track_caller]
fn assert_reads(text: &str, expected_names: &str) {
    assert_is(read("a.dat", text).map_err(|error| error.within(text)), &[2, 3], &ROWS);
    assert_eq!(names(text), expected_names, "{text}");
}

#[test]
fn comsol_exports_give_their_names_and_units() {
    let top = "% Model:        rod.mph\n% Version:      COMSOL 6.2\n% Date:         May 1 2025, 09:30\n\
        % Nodes:        2\n% Description:  Speed, first component\n% Length unit:  m\n";
    for (header, expected) in [
        ("x        y        T (K)", "x|y|T (K)"),
        ("x        u (m/s) @ t=0.5 u (m/s) @ t=1", "x|u (m/s) @ t=0.5|u (m/s) @ t=1"),
        ("X  c @ t=0, k=2 q (W/(m*K)) @ t=0, k=2", "X|c @ t=0, k=2|q (W/(m*K)) @ t=0, k=2"),
        ("t (s)   T (K), Point: 1   T (K), Point: 2", "t (s)|T (K), Point: 1|T (K), Point: 2"),
        ("Time (s)    Mean speed (m/s)    Heat (W)", "Time (s)|Mean speed (m/s)|Heat (W)"),
    ] {
        assert_reads(&format!("{top}% {header}\n0    1.5    300\n0.5    2.5    310.5\n"), expected);
    }
    let csv = "% Model,rod.mph\n% Date,\"May 1 2025, 09:30\"\n% x,T (K) @ t=0,T (K) @ t=2\n\
        0,1.5,300\n0.5,2.5,310.5\n";
    assert_reads(csv, "x|T (K) @ t=0|T (K) @ t=2");
    let picked = |name| picked(csv, ["x", name]);
    assert_is(picked("T @ t=2"), &[2, 2], &[0.0, 300.0, 0.5, 310.5]);
    assert_says(picked("T"), &["column 2 or 3"]);
    assert_is(read("a.txt", format!("{top}1 2\n")), &[1, 2], &[1., 2.]);
    assert_eq!(names(&format!("{top}1 2\n")), "");
}

#[test]
fn tecplot_points_are_read_over_all_zones() {
    let (first, second) = ("0 1.5 300\n", "0.5 2.5 310.5\n");
    for top in [
        "variables=x,y,T\n",
        "# made today\nVariables = 'x' 'y' 'T'\nzone\n",
        "TITLE = \"run 3\"\nVARIABLES = \"x\", \"y\", \"T\"\nZONE T=\"block\", I=2, F=POINT\n",
        "TITLE=\"a\"\nVARIABLES = \"x\"\n\"y\"\n\"T\"\nZONE T=\"b\"\n STRANDID=0, SOLUTIONTIME=0\n \
         I=1, J=2, K=1, ZONETYPE=Ordered\n DATAPACKING=POINT\n DT=(SINGLE SINGLE SINGLE )\n",
    ] {
        assert_reads(&format!("{top}{first}{second}"), "x|y|T");
        assert_reads(&format!("{top}0, 1.5, 300\n0.5, 2.5, 310.5\n"), "x|y|T");
    }
    let top = "VARIABLES = x \"wall speed\" T [K]\n";
    assert_reads(&format!("{top}ZONE I=1\n{first}ZONE I=1\n{second}"), "x|wall speed|T [K]");
    assert_reads(&format!("ZONE I=2\n{first}{second}"), "");
    assert_reads(&format!("Title = run\nVariables = 3\nx y T\n{first}{second}"), "x|y|T");
    for (zone, fault) in [
        ("ZONE I=3\n", "line 2 declares 3 rows, but 2 follow"),
        ("ZONE I=2\nDATAPACKING=BLOCK\n", "blocks"),
        ("zone i=2, f=block\n", "blocks"),
        ("ZONE N=2, E=1, F=FEPOINT, ET=TRIANGLE\n", "finite elements"),
        ("ZONE N=2, E=1\n", "finite elements"),
        ("ZONE NODES=2, ELEMENTS=1, ZONETYPE=FETriangle\n", "finite elements"),
    ] {
        assert_says(read("a.dat", format!("{top}{zone}{first}{second}")), &[fault]);
    }
    assert_says(read("a.dat", format!("{top}1 2\n3 4\n5 6\n")), &["3 variables", "2 values"]);
    assert_says(read("a.dat", format!("{top}{first}oops 1 2\n{second}")), &["row 3, column 1"]);
}

#[test]
fn openfoam_probes_keep_their_time_and_every_component() {
    let probe = "# Probe 0 (0.5 0 0)\n#    Probe       0\n#     Time\n";
    let pressures = format!("{probe}       0.5    11.5\n         1    12.5\n");
    assert_is(read("p", &pressures), &[2, 2], &[0.5, 11.5, 1., 12.5]);
    assert_eq!(names(&pressures), "Time|probe_0");

    let probes = "# Probe 0 (0 0 0)\n# Probe 1 (1 0 0)\n# Time   0   1\n";
    assert_reads(&format!("{probes}0 1.5 300\n0.5 2.5 310.5\n"), "Time|probe_0|probe_1");
    let velocities = format!("{probes}  1   (2 3 4)   (5 6 -7e-1)\n");
    assert_is(read("U", &velocities), &[1, 7], &[1., 2., 3., 4., 5., 6., -0.7]);
    let expected = "Time|probe_0_x|probe_0_y|probe_0_z|probe_1_x|probe_1_y|probe_1_z";
    assert_eq!(names(&velocities), expected);
    assert_says(read("U", velocities.repeat(2) + "2 (2 3 4) (5 6"), &["row 9"]);
}

#[test]
fn openfoam_forces_are_flattened() {
    let counted: Vec<f64> = (0..13).map(f64::from).collect();
    let nested = "# Forces\n# CofR : (0 0 0)\n# Time \tforces(pressure viscous)\tmoment(pressure viscous)\n\
        0 \t((1 2 3) (4 5 6))\t((7 8 9) (10 11 12))\n";
    assert_is(read("forces.dat", nested), &[1, 13], &counted);
    let options = ReadOptions::new().columns(["forces_viscous_y", "Time", "moment_pressure_z"]);
    assert_is(read_with("forces.dat", nested, options), &[1, 3], &[5., 0., 9.]);
    let flat = "# Force\n#\n# Time \t(total_x total_y total_z)\n0 \t(1 2 3)\n";
    assert_is(read("force.dat", flat), &[1, 4], &counted[..4]);
    assert_eq!(names(flat), "Time|total_x|total_y|total_z");
    assert_says(read("a.txt", "1.5 2\n3 (4)\n"), &["row 2, column 2", "`(4)`"]);
}

#[test]
fn other_programs_tables_give_their_names() {
    let rows = "0 1.5 300\n0.5 2.5 310.5\n";
    let xvg = "# GROMACS\n@    title \"Energies\"\n@    xaxis  label \"Time (ps)\"\n@TYPE xy\n\
        @ view 0.15, 0.15, 0.75, 0.85\n@ s0 legend \"LJ (SR)\"\n@ s1 legend \"Potential\"\n";
    for (top, expected) in [
        (xvg, ""),
        ("%a remark\n%x y z\n", "x|y|z"),
        ("# x, y, z\n", "x|y|z"),
        ("# x y z\n# -----\n", "x|y|z"),
        ("# x y T\n# [m] [m] [K]\n", "x|y|T"),
        ("# Time-averaged data for fix 1\n# TimeStep c_e v_t\n", "TimeStep|c_e|v_t"),
    ] {
        assert_reads(&format!("{top}{rows}"), expected);
    }
    assert_reads("# x y z\n0\t1.5\t300\n0.5\t2.5\t310.5\n", "x|y|z");
    assert_reads("# x y z\n0 1.5 300\n\n\n# second block\n0.5 2.5 310.5\n", "x|y|z");
    let from_r = "\"\",\"x\",\"y\",\"z\"\n\"1\",0,1.5,300\n\"2\",0.5,2.5,310.5\n";
    assert_reads(from_r, "|x|y|z");
    assert_says(read("a.txt", "x y\n1 0 1.5\n2 0.5 2.5\n"), &["names 2 columns", "has 3"]);
    assert_says(read("a.csv", "1,2\n#,\"a\n3,4\n#,b\"\n5,6\n"), &["row 2", "quote"]);
}

#[test]
fn the_blocks_of_a_lammps_average_are_one_table() {
    let head = "# Chunk-averaged data for fix p and group all\n# Timestep Number-of-chunks Total-count\n\
                # Chunk Coord1 Ncount vx\n";
    let text =
        format!("{head}50 2 9\n  1 0.25 4 1.5\n  2 0.75 5 2.5\n100 0 0\n150 1 9\n  1 0.25 9 3.5\n");
    assert_eq!(names(&text), "Chunk|Coord1|Ncount|vx");
    let picked = read_with("a.txt", &text, ReadOptions::new().columns(["vx"]));
    assert_is(picked, &[3, 1], &[1.5, 2.5, 3.5]);
    assert_says(read("a.txt", text + "200 2 9\n  1 0.25 4 1.5\n"), &["line 10", "cut short"]);
}
