//! Files written by other programs, in the folder that `TRITONIA_SHARED` names.

use std::path::PathBuf;

use tritonia::Result;
use tritonia::formats::{ReadOptions, read_array, read_grid, read_xyz};

use crate::support::values;

#[tritonia_testing::shared_test]
fn files_of_simulation_codes_have_their_known_contents() -> Result<()> {
    let shared = std::env::var_os("TRITONIA_SHARED").unwrap();
    let data = PathBuf::from(shared).join("data");
    let all = ReadOptions::new();
    for (name, options, shape) in [
        ("euler_bump/bump_edgeData_1.txt", &all, &[37681, 2][..]),
        ("euler_bump/bump_nodeData_out_1.txt", &all, &[12800, 7]),
        ("cora/cora.npz", &all.clone().array("edges"), &[2, 10556]),
        ("md17/ethanol_test.xyz", &all.clone().array("forces"), &[1000, 9, 3]),
        ("volumetric/Li_bcc.CHGCAR", &all, &[32, 32, 32]),
        ("volumetric/Ni_fcc_spin.CHGCAR", &all, &[2, 32, 32, 32]),
        ("volumetric/Cr4O5_density.cube", &all, &[23, 23, 24]),
    ] {
        assert_eq!(read_array(data.join(name), options)?.shape(), shape, "{name}");
    }
    assert_eq!(read_xyz(data.join("carbon/database.xyz"))?.len(), 198);

    let nickel = read_grid(data.join("volumetric/Ni_fcc_spin.CHGCAR"))?.resampled(0.2)?;
    assert!((values(&nickel.values().at(0, 0).mean())[0] - 10.0).abs() < 1e-5);
    let oxide = read_grid(data.join("volumetric/Cr4O5_density.cube"))?;
    let electrons = oxide.values().mean().item()? * oxide.volume() / 0.529177210903f64.powi(3);
    assert!((electrons - 89.2105).abs() < 1e-3);
    Ok(())
}
